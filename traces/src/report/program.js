// The whole program: each step in time, and the totals. Both lead down into a launch.

const TIMED = { simulated: ["simulated", "matrix"], estimated: ["estimated", "scalar"], no: ["not timed", "wait"] };
const microseconds = (time) => time.toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

function showProgram(page, { launches, steps, totals }) {
  const whole = totals.reduce((sum, total) => sum + total.time_us, 0);
  const estimated = totals.reduce((sum, total) => sum + (total.timed === "estimated" ? total.time_us : 0), 0);
  $("#program-total").textContent = `${microseconds(whole)} µs in ${count(steps.length)} steps`
    + (estimated ? `; ${percent(estimated / whole)} is estimated` : "");

  const ends = [];
  for (const step of steps) ends.push((ends.at(-1) ?? 0) + step.time_us);
  const canvas = $("#steps canvas");
  const stepAt = (pointer) => steps[ends.findIndex((end) => end > (pointer.offsetX / canvas.clientWidth) * whole)];
  const describe = (step) => step && `${step.name}: ${microseconds(step.time_us)} µs, ${TIMED[step.timed][0]}`;
  canvas.onpointermove = (move) => showTip(move, describe(stepAt(move)));
  canvas.onpointerleave = (leave) => showTip(leave, "");
  canvas.onclick = (click) => stepAt(click)?.launch != null && page.go(stepAt(click).launch);
  const draw = () => {
    const [pen, across] = surface(canvas, 44);
    const x = (time) => (time / whole) * across;
    steps.forEach((step, at) => {
      const width = x(step.time_us);
      pen.fillStyle = page.colours[TIMED[step.timed][1]];
      pen.fillRect(x(ends[at]) - width, step.timed === "simulated" ? 0 : 24, width > 3 ? width - 1 : width, 20);
    });
  };
  page.views = [{ draw }];

  const row = ({ name, calls, time_us, timed }) => {
    const own = steps.filter((step) => step.name === name && step.timed === timed && step.launch !== null);
    const longest = own.reduce((best, step) => (step.time_us > best.time_us ? step : best), own[0]);
    const findings = new Map(own.flatMap((step) => launches[step.launch].run.findings).map((it) => [it.code + it.severity, it]));
    return make("tr", {},
      make("td", {}, longest ? make("button", { className: "link", onclick: () => page.go(longest.launch) }, name) : make("code", {}, name),
        " ", [...findings.values()].map((it) => make("span", { className: `badge ${it.severity}` }, it.code))),
      [count(calls), time_us === null ? "-" : microseconds(time_us), time_us === null ? "-" : percent(time_us / whole)].map((cell) => make("td", {}, cell)),
      make("td", {}, make("div", { className: "bar" }, make("span", { style: `width: ${(100 * time_us) / whole}%; background: var(--${TIMED[timed][1]})` }))),
      make("td", {}, TIMED[timed][0]));
  };
  $("#totals tbody").replaceChildren(...totals.map(row));
}
