
// The panels that follow from a run's results alone.

/** Replaces a section's body, and hides the section if there is none. */
function fill(selector, children) {
  $(selector).hidden = !children.length;
  $(selector).lastElementChild.replaceChildren(...children);
}

/** Text with its `quoted` parts as code. */
const prose = (text) => text.split("`").map((part, at) => (at % 2 ? make("code", {}, part) : part));
const link = (page, site) => site && make("button", { className: "link", onclick: () => page.select(site, true) }, shortSite(site));
const tipped = (text) => ({ onpointermove: (move) => showTip(move, text), onpointerleave: (leave) => showTip(leave, "") });

/** What a chip calls the unit or memory that the results list as `name`. */
const rateName = (run, name) => (name === "cube" && Object.keys(run.pipes).some((pipe) => pipe.endsWith("tensor")) ? "tensor" : name);

function overview(page, run, times) {
  const analysis = run.analysis;
  const lack = times === "recorded" ? "this profile holds sums, so it has no timeline or critical path" : `this launch has no timing; its status is ${run.status}`;
  const verdict = analysis?.verdict ?? lack;
  const launch = `${times === "predicted" ? "predicted, " : ""}with ${run.warm || run.warm_code ? "warm " : ""}launch`;
  $("#verdict").replaceChildren(...prose(verdict));
  $("#advice").replaceChildren(...(analysis?.advice ?? []).map((it) => make("li", {}, prose(it.message), " ", link(page, it.site))));
  const figures = [
    times === "predicted" && ["recorded cycles", count(run.recorded_cycles)],
    run.cycles !== null && [times === "simulated" ? "cycles" : `${times} cycles`, count(run.cycles)],
    run.cycles !== null && times === "predicted" && ["difference", difference(run)],
    run.time_us !== null && [launch, `${run.time_us.toFixed(2)} µs`],
    run.time_us_range && ["expected on a card", `${run.time_us_range.map((us) => us.toFixed(2)).join(" to ")} µs`],
    run.instructions && ["instructions", count(run.instructions)],
    ...Object.entries(analysis?.rates ?? {}).map(([name, it]) => [`of ${rateName(run, name)} peak`, percent(it.per_second / it.peak_per_second)]),
    analysis?.bank_conflict_cycles && ["bank conflict cycles", count(analysis.bank_conflict_cycles)],
  ];
  $("#figures").replaceChildren(...figures.filter(Boolean).map(([name, value]) => make("div", {}, make("dd", {}, value), make("dt", {}, name))));
}

function findings(page, run) {
  const refusal = (code, message, site) => ({ severity: "error", code, message, sites: site ? [site] : [], notes: [] });
  const all = [
    ...run.findings,
    run.unsupported && refusal("unsupported", `${run.unsupported.what} is not modelled`, run.unsupported.site),
    run.compiler_error && refusal("not-compiled", run.compiler_error),
    ...run.assumptions.map((it) => ({ ...it, severity: "advice", code: "assumed", notes: [] })),
  ];
  fill("#findings", all.filter(Boolean).map((it) => make("div", { className: "finding" },
    make("span", { className: `badge ${it.severity}` }, it.code), prose(it.message),
    it.sites.map((site) => make("p", {}, link(page, site), " ", prose(site.label ?? ""))),
    [...it.notes, it.count > 1 && `this happened ${count(it.count)} times`, it.help && `help: ${it.help}`]
      .filter(Boolean).map((note) => make("p", {}, prose(note))))));
}

function source(page, run, sources) {
  const stats = new Map(run.analysis?.lines.map((line) => [siteKey(line), line]));
  const found = new Set(run.findings.flatMap((finding) => finding.sites.map(siteKey)));
  page.lines = new Map();
  fill("#source", Object.entries(sources).map(([file, lines]) => make("div", {},
    make("div", { className: "file code" }, file),
    Object.entries(lines).map(([number, text], at) => {
      const site = { file, line: +number };
      const line = stats.get(siteKey(site));
      const share = line?.critical_cycles / run.cycles || 0;
      const tip = line && [
        `${count(line.critical_cycles)} cycles of the critical path`,
        `over all cores: ${count(line.busy_cycles)} busy, ${count(line.waiting_cycles)} waiting`,
        line.bytes && size(line.bytes),
        line.bank_conflict_cycles && `${count(line.bank_conflict_cycles)} cycles of bank conflicts`,
      ].filter(Boolean).join("\n");
      const row = make("div", { className: "line code", ...tipped(tip) },
        make("span", { style: `--share: ${100 * share}%` }, share >= 0.0005 && percent(share)), make("span", {}, number), make("span", {}, text));
      row.onclick = () => page.select(siteKey(page.selected) === siteKey(site) ? null : site);
      row.classList.toggle("gap", at > 0 && !(site.line - 1 in lines));
      row.classList.toggle("found", found.has(siteKey(site)));
      page.lines.set(siteKey(site), row);
      return row;
    }))));
  $(".column").classList.toggle("wide", $("#source").hidden);
}

function pipes(run) {
  const used = Object.entries(run.pipes).filter(([, pipe]) => pipe.busy_cycles);
  // Some profiles have no total, and so no shares.
  const whole = run.cycles ?? Math.max(...used.map(([, pipe]) => pipe.busy_cycles));
  const own = { idle: "idle", dispatch: "waiting for the scalar unit", queue: "waiting for a queue or a port", barrier: "in barriers" };
  const part = (cycles, colour, opacity, text) => make("span", {
    style: `flex: ${cycles / whole * 1000}; background: var(--${colour}); opacity: ${opacity}`,
    ...tipped(`${text}: ${count(cycles)} cycles${run.cycles ? `, ${percent(cycles / whole)}` : ""}`),
  });
  fill("#pipes", used.sort(([, a], [, b]) => b.busy_cycles - a.busy_cycles).map(([name, pipe]) => {
    const waits = Object.entries(pipe.waiting_cycles ?? { idle: whole - pipe.busy_cycles });
    waits.sort(([a], [b]) => (a === "idle") - (b === "idle"));
    const parts = waits.map(([cause, cycles]) => part(cycles, hue(cause), cause === "idle" ? 0 : 0.28, own[cause] ?? `waiting for ${cause}`));
    return make("div", { className: "row" }, make("span", {}, name),
      make("div", { className: "bar" }, part(pipe.busy_cycles, hue(name), 1, "busy"), parts),
      make("span", {}, run.cycles ? percent(pipe.busy_cycles / whole) : count(pipe.busy_cycles)));
  }));
}

function criticalPath(page, run) {
  fill("#path", (run.analysis?.critical_path ?? []).slice(0, 7).map((part) => make("div", { className: "row" },
    make("span", { style: `color: var(--${hue(part.pipe)})` }, part.pipe),
    make("span", {}, make("code", { title: part.instruction }, part.expression ?? part.instruction), " ", link(page, part.site)), make("span", {}, percent(part.cycles / run.cycles)))));
}

function cores(page, run) {
  const all = run.analysis?.cores ?? [];
  const towers = all.map(({ core, blocks, end_cycle }) => make("div", {
    style: `height: ${(100 * end_cycle) / run.cycles}%; background: var(--${core.startsWith("vector") ? "lanes" : "matrix"})`,
    onclick: () => page.showCore(core, true),
    ...tipped(`${core}: ${blocks} block${blocks === 1 ? "" : "s"}, until cycle ${count(end_cycle)}`),
  }));
  const note = () => `${all.length} in use. The mean core ends at ${percent(run.analysis.balance)} of the last.`;
  fill("#cores", all.length > 1 ? [make("div", { className: "towers" }, towers), make("p", { className: "muted" }, note())] : []);
}

/** Operations a second against operations a byte, on logarithmic axes. Without a matrix product, only the bandwidths. */
function roofline(run) {
  const { cube, ...memories } = run.analysis?.rates ?? {};
  const colours = { HBM: "load", L2: "feed", cube: "matrix" };
  const gauges = Object.entries(run.analysis?.rates ?? {}).map(([name, it]) => {
    const [unit, per] = name === "cube" ? ["TFLOP/s", 1e12] : ["GB/s", 1e9];
    const share = it.per_second / it.peak_per_second;
    return make("div", { className: "row", style: "grid-template-columns: 44px 1fr 190px" }, make("span", {}, rateName(run, name)),
      make("div", { className: "bar" }, make("span", { style: `width: ${100 * share}%; background: var(--${colours[name]})` })),
      make("span", {}, `${(+(it.per_second / per).toPrecision(3)).toLocaleString("en-US")} of ${count(it.peak_per_second / per)} ${unit}`));
  });
  if (!cube || !Object.keys(memories).length) return fill("#roofline", gauges);
  const shape = (tag, attributes, ...children) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
    element.append(...children);
    return element;
  };
  const marks = Object.values(memories).flatMap((it) => [cube.total / it.total, cube.peak_per_second / it.peak_per_second]);
  const [left, right] = [Math.floor(Math.log10(Math.min(...marks))) - 1, Math.ceil(Math.log10(Math.max(...marks)) + 0.3)];
  const [bottom, top] = [Math.floor(Math.log10(cube.per_second)) - 1, Math.log10(cube.peak_per_second) + 0.3];
  const x = (intensity) => 70 + (620 * (Math.log10(intensity) - left)) / (right - left);
  const y = (rate) => 200 - (195 * (Math.log10(rate) - bottom)) / (top - bottom);
  const chart = shape("svg", { viewBox: "0 0 720 236" }, shape("text", { x: 380, y: 232, "text-anchor": "middle" }, "operations per byte"));
  const line = (points, colour, width) => shape("polyline", { points: points.join(" "), style: `fill: none; stroke: var(--${colour}); stroke-width: ${width}` });
  for (let power = left; power <= right; power++) {
    chart.append(line([x(10 ** power), 5, x(10 ** power), 200], "rule", 1), shape("text", { x: x(10 ** power), y: 214, "text-anchor": "middle" }, +(10 ** power).toPrecision(1)));
  }
  for (let power = bottom; power <= top; power++) {
    chart.append(line([70, y(10 ** power), 690, y(10 ** power)], "rule", 1), shape("text", { x: 64, y: y(10 ** power) + 4, "text-anchor": "end" }, `${+(10 ** (power - 12)).toPrecision(1)} T/s`));
  }
  Object.entries(memories).forEach(([name, it], at) => {
    const [peak, start] = [it.peak_per_second, Math.max(10 ** left, 10 ** bottom / it.peak_per_second)];
    const [ridge, roof, point] = [x(cube.peak_per_second / peak), y(cube.peak_per_second), [x(cube.total / it.total), y(cube.per_second)]];
    chart.append(line([x(start), y(start * peak), ridge, roof], colours[name], 2), line([ridge, roof, 690, roof], "matrix", 2),
      shape("circle", { cx: point[0], cy: point[1], r: 5, style: `fill: var(--${colours[name]})` }),
      shape("text", { x: point[0], y: point[1] + 19 + 13 * at, "text-anchor": "middle" }, `${name}: ${+(cube.total / it.total).toPrecision(3)}`));
  });
  fill("#roofline", [chart, ...gauges]);
}
