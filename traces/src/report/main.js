
// What the panels share: the launch, the view in time, the selected line and the theme.

const program = JSON.parse($("#data").textContent);
const { launches } = program;
const WHOLE_PROGRAM = -1;

const page = {
  views: [],

  /** Opens a launch, or the whole program, and notes it in the address for Back and for a reload. */
  go(index) {
    // A notebook's frame has no address of its own.
    if (location.protocol !== "about:") history.pushState(null, "", `#${index === WHOLE_PROGRAM ? "program" : index}`);
    return this.open(index);
  },

  openAddress() {
    const named = /^#\d+$/.test(location.hash) && +location.hash.slice(1);
    const first = program.steps.length === 1 && launches.length ? 0 : WHOLE_PROGRAM;
    return this.open(named !== false && named < launches.length ? named : first);
  },

  async open(index) {
    this.wanted = index;
    const timeline = launches[index]?.timeline;
    const data = timeline && (await loadTimeline(timeline));
    if (this.wanted !== index) return;
    $("#launch").value = index;
    $("#program").hidden = index !== WHOLE_PROGRAM;
    $("#one-launch").hidden = index === WHOLE_PROGRAM;
    $("#tip").hidden = true;
    if (index === WHOLE_PROGRAM) this.openProgram();
    else this.openLaunch(launches[index], data);
    this.draw();
    document.body.dataset.launch = index;
  },

  openProgram() {
    document.title = "tiletime";
    $("#kernel").textContent = "The whole program";
    $("#chip").textContent = launches.length ? `on ${[...new Set(launches.map(({ run }) => run.chip))].join(", ")}` : "";
    showProgram(this, program);
  },

  openLaunch({ run, times, sources }, data) {
    Object.assign(this, { views: [], selected: null, end: data?.end ?? 1, view: [0, data?.end ?? 1] });
    $("#chosen").replaceChildren();
    document.title = `${run.kernel} · tiletime`;
    $("#kernel").textContent = run.kernel;
    const chip = run.unmeasured ? `${run.chip} (unmeasured)` : run.chip;
    $("#chip").textContent = `on ${chip}${run.blocks ? `, ${count(run.blocks)} block${run.blocks === 1 ? "" : "s"}` : ""}`;
    $("#timeline-title").textContent = times === "simulated" ? "Timeline" : `Timeline, as ${times}`;
    overview(this, run, times);
    recorded(run);
    findings(this, run);
    source(this, run, sources);
    pipes(run);
    criticalPath(this, run);
    cores(this, run);
    roofline(run);
    $("#timeline").hidden = $("#memory").hidden = !data;
    if (data) this.openTimeline(data, run);
    this.scrollToLine(run.analysis?.critical_path.find((part) => part.site)?.site);
  },

  /** Begins at the core that holds most of the critical path. */
  openTimeline(data, run) {
    this.views = [new TimelineView(this, data), new MemoryView(this, data, run)];
    const shares = new Map();
    for (const { core, path } of this.views[0].rows) shares.set(core, (shares.get(core) ?? 0) + path.before.at(-1));
    $("#core").replaceChildren(...[...shares.keys()].map((core) => make("option", { value: core }, core)));
    $("#cut").textContent = data.leftOut ? `The last ${count(data.leftOut)} events are left out, and the critical path is not marked.` : "";
    this.views[0].draw();
    if (shares.size) this.showCore([...shares].sort(([, a], [, b]) => b - a)[0][0]);
  },

  showCore(core, reveal) {
    $("#core").value = core;
    this.views.forEach((view) => view.showCore(core));
    if (reveal) $("#timeline").scrollIntoView({ block: "nearest" });
    this.redraw();
  },

  select(site, reveal) {
    this.lines.get(siteKey(this.selected))?.classList.remove("selected");
    this.selected = site;
    this.lines.get(siteKey(site))?.classList.add("selected");
    this.scrollToLine(site);
    // The source panel may be below the fold, so the timeline quotes the line too.
    const text = this.lines.get(siteKey(site))?.lastElementChild.textContent ?? "";
    $("#chosen").replaceChildren(...(site ? [link(this, site), " ", text.trim()] : []));
    if (reveal) this.lines.get(siteKey(site))?.scrollIntoView({ block: "nearest" });
    this.redraw();
  },

  scrollToLine(site) {
    const [line, box] = [this.lines.get(siteKey(site)), $("#source .scroll")];
    const y = line?.offsetTop - box.scrollTop;
    if (y < 0 || y > box.clientHeight - 20) box.scrollTop = line.offsetTop - box.clientHeight / 2;
  },

  /** Scales the view's length, keeping `centre` where it is. */
  zoom(by, centre = (this.view[0] + this.view[1]) / 2) {
    const [from, to] = this.view;
    const length = Math.min(Math.max((to - from) * by, 8), this.end);
    const start = centre - ((centre - from) * length) / (to - from);
    this.view = [start, start + length];
    this.pan(0);
  },

  pan(by) {
    const shift = Math.max(Math.min(by, this.end - this.view[1]), -this.view[0]);
    this.view = this.view.map((time) => time + shift);
    this.redraw();
  },

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      this.draw();
    });
  },

  draw() {
    $("#range").textContent = `${count(this.view[0])} to ${count(this.view[1])}`;
    this.views.forEach((view) => view.draw());
  },

  restyle() {
    this.colours = palette();
    this.redraw();
  },
};

const dark = matchMedia("(prefers-color-scheme: dark)");
Object.assign(page, { colours: palette(), view: [0, 1] });
dark.onchange = () => page.restyle();
onresize = () => page.redraw();
$("#theme").onclick = () => {
  const style = document.documentElement.style;
  style.colorScheme = (style.colorScheme ? style.colorScheme === "dark" : dark.matches) ? "light" : "dark";
  page.restyle();
};
$("#zoom-in").onclick = () => page.zoom(0.5);
$("#zoom-out").onclick = () => page.zoom(2);
$("#fit").onclick = () => page.zoom(Infinity);
$("#core").onchange = ({ target }) => page.showCore(target.value);
$("#launch").hidden = program.steps.length < 2;
$("#launch").append(make("option", { value: WHOLE_PROGRAM }, "The whole program"));
launches.forEach(({ run }, at) => $("#launch").append(make("option", { value: at }, `${at}: ${run.kernel}`)));
$("#launch").onchange = ({ target }) => page.go(+target.value);
onpopstate = () => page.openAddress();
await page.openAddress();
