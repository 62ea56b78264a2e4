
// The timeline. Where events outnumber pixels, each pixel shows how much of its time they cover, so
// the cost of a frame follows the size of the screen and not of the run.

const [GUTTER, ROW, AXIS, MOST_HEIGHT] = [132, 22, 46, 340];

/** Between times and pixels, for a view of `[from, to]` on a canvas so wide. */
function timeScale([from, to], width) {
  const perPixel = (to - from) / (width - GUTTER);
  const x = (time) => GUTTER + Math.min(Math.max((time - from) / perPixel, -2), width);
  return { from, to, width, perPixel, x, time: (x) => from + (x - GUTTER) * perPixel };
}

/** The round times at which an axis is marked. Each leaves room for its label. */
function ticks({ from, to, perPixel }) {
  const steps = [1, 2, 5, 10].map((by) => by * 10 ** Math.floor(Math.log10(90 * perPixel)));
  const step = Math.max(1, steps.find((it) => it >= 90 * perPixel));
  const times = [];
  for (let time = Math.ceil(from / step) * step; time < to - 7 * count(to).length * perPixel; time += step) times.push(time);
  return times;
}

function drawSeries(pen, scale, series, y, height, paint, name) {
  const [first, last] = [series.find(scale.from), series.find(scale.to)];
  const { from, to } = series.table;
  if (last - first > scale.width / 2) {
    let before = series.covered(scale.from);
    for (let x = GUTTER; x < scale.width; x++) {
      const covered = series.covered(scale.time(x + 1));
      const filled = covered - before > 1e-6 ? Math.max(1, (height * (covered - before)) / scale.perPixel) : 0;
      pen.fillStyle = paint(series.ids[Math.min(series.find(scale.time(x)), series.ids.length - 1)]);
      pen.fillRect(x, y + height - filled, 1, filled);
      before = covered;
    }
    return;
  }
  for (const id of series.ids.slice(first, last + 1)) {
    const [left, right] = [Math.max(GUTTER, scale.x(from[id])), scale.x(to[id])];
    pen.fillStyle = paint(id);
    pen.fillRect(left, y, Math.max(0.8, right - left - (right - left > 4 ? 1 : 0)), height);
    name?.(id, left + 4, right - left - 8);
  }
}

class TimelineView {
  /** `page` holds the view, the selection and the theme, which all panels share. */
  constructor(page, data) {
    const [box, canvas] = [$("#tracks"), $("#tracks canvas")];
    Object.assign(this, { page, data, box, canvas, chosen: new Map() });
    this.rows = data.tracks.filter((track) => track.work.ids.length || track.path.ids.length);
    this.rowOf = new Map(this.rows.map((track, row) => [track, row]));
    this.path = new Series(data.path, Array.from(data.path.event.keys()));
    const full = AXIS + ROW * this.rows.length;
    this.height = Math.min(full, MOST_HEIGHT);
    box.style.height = `${this.height}px`;
    box.lastElementChild.style.height = `${full - this.height}px`;
    box.onscroll = () => page.redraw();
    this.listen();
  }

  get scale() {
    return timeScale(this.page.view, this.canvas.clientWidth);
  }

  listen() {
    const { page, canvas, data } = this;
    let drag = null;
    canvas.onwheel = (wheel) => {
      if (wheel.ctrlKey || wheel.metaKey) page.zoom(Math.exp(wheel.deltaY / 200), this.scale.time(wheel.offsetX));
      else if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) page.pan(wheel.deltaX * this.scale.perPixel);
      else return;
      wheel.preventDefault();
    };
    canvas.ondblclick = (click) => page.zoom(0.25, this.scale.time(click.offsetX));
    canvas.onpointerdown = (down) => {
      drag = { x: down.clientX, moved: 0 };
      canvas.setPointerCapture(down.pointerId);
    };
    canvas.onpointermove = (move) => {
      showTip(move, drag ? "" : this.tipAt(move));
      if (!drag) return;
      page.pan((drag.x - move.clientX) * this.scale.perPixel);
      drag = { x: move.clientX, moved: drag.moved + Math.abs(drag.x - move.clientX) };
    };
    canvas.onpointerup = (up) => {
      const id = this.eventAt(up);
      if (drag?.moved < 4) page.select(id === undefined ? null : data.siteOf(id));
      drag = null;
    };
    canvas.onpointercancel = () => (drag = null);
    canvas.onpointerleave = (leave) => showTip(leave, "");
    canvas.onkeydown = ({ key }) => {
      const step = (page.view[1] - page.view[0]) / 5;
      if ("w+".includes(key)) page.zoom(0.7);
      if ("s-".includes(key)) page.zoom(1 / 0.7);
      if (key === "a" || key === "ArrowLeft") page.pan(-step);
      if (key === "d" || key === "ArrowRight") page.pan(step);
    };
  }

  eventAt({ offsetX, offsetY }) {
    if (offsetX < GUTTER) return undefined;
    const where = [this.scale.time(offsetX), 2 * this.scale.perPixel];
    if (offsetY < AXIS) return this.data.path.event[this.path.near(...where)];
    const track = this.rows[Math.floor((offsetY - AXIS + this.box.scrollTop) / ROW)];
    return track?.work.near(...where) ?? track?.waits.near(...where);
  }

  tipAt(pointer) {
    const id = this.eventAt(pointer);
    if (id === undefined) return "";
    if (pointer.offsetY >= AXIS) return this.data.describe(id);
    // A bar of the path spans a whole instruction, while the instruction's own bar ends where the next one begins.
    const [{ from, to }, at] = [this.data.path, this.path.near(this.scale.time(pointer.offsetX), 2 * this.scale.perPixel)];
    return this.data.describe(id, `${count(to[at] - from[at])} cycles of the critical path, from ${count(from[at])}`);
  }

  showCore(core) {
    this.box.scrollTop = ROW * this.rows.findIndex((track) => track.core === core);
  }

  /** The work of a track that comes from the selected line. */
  selectedOn(track) {
    const key = siteKey(this.page.selected);
    if (this.chosen.get(track)?.key !== key) {
      const { sites, events } = this.data;
      const matches = [null, ...sites].map((site) => siteKey(site) === key);
      const only = (series) => new Series(events, series.ids.filter((id) => matches[events.site[id]]));
      this.chosen.set(track, { key, work: only(track.work), waits: only(track.waits) });
    }
    return this.chosen.get(track);
  }

  draw() {
    const { data, page: { colours } } = this;
    const [pen, width] = surface(this.canvas, this.height);
    const scale = this.scale;
    const top = (row) => AXIS + row * ROW - this.box.scrollTop;
    pen.fillStyle = colours.rule;
    ticks(scale).forEach((time) => pen.fillRect(Math.round(scale.x(time)), 0, 1, this.height));
    const firstRow = Math.floor(this.box.scrollTop / ROW);
    const shown = this.rows.slice(firstRow, firstRow + Math.ceil(this.height / ROW));
    shown.forEach((track, at) => {
      this.drawTrack(pen, scale, track, top(firstRow + at), at === 0 || shown[at - 1].core !== track.core);
    });
    pen.save();
    pen.beginPath();
    pen.rect(GUTTER, AXIS, width, this.height);
    pen.clip();
    shown.forEach((track) => this.drawArrows(pen, scale, track, top));
    pen.restore();

    pen.fillStyle = colours.card;
    pen.fillRect(0, 0, width, AXIS);
    pen.fillStyle = colours.muted;
    ticks(scale).forEach((time) => pen.fillText(count(time), scale.x(time) + 2, 8));
    pen.fillText("cycles", 0, 8);
    pen.fillStyle = colours.critical;
    pen.fillText("critical path", 0, 29);
    const paint = (at) => {
      const id = data.path.event[at];
      return data.events.role[id] === WORK ? colours[hue(data.tracks[data.events.track[id]].kind)] : colours.wait;
    };
    pen.fillRect(GUTTER, 37, data.path.rows ? width : 0, 2);
    drawSeries(pen, scale, this.path, 20, 16, paint, (at, x, room) => {
      const site = data.siteOf(data.path.event[at]);
      pen.fillStyle = colours.card;
      label(pen, site ? shortSite(site) : "", x, 28.5, room);
    });
  }

  drawTrack(pen, scale, track, y, beginsCore) {
    const { data, page: { colours, selected } } = this;
    if (beginsCore) {
      pen.fillStyle = colours.rule;
      pen.fillRect(0, y, scale.width, 1);
      pen.fillStyle = colours.ink;
      label(pen, track.core, 0, y + ROW / 2, 66);
    }
    pen.fillStyle = colours.muted;
    label(pen, track.pipe, 68, y + ROW / 2, GUTTER - 72);
    const name = (id, x, room) => {
      pen.fillStyle = colours.card;
      label(pen, data.expressionOf(id) ?? data.names[data.events.name[id]], x, y + 10.5, room);
    };
    const layers = selected ? [[track, 0.25], [this.selectedOn(track), 1]] : [[track, 1]];
    for (const [{ work, waits }, alpha] of layers) {
      pen.globalAlpha = alpha;
      drawSeries(pen, scale, waits, y + 9, 2, () => (selected && alpha === 1 ? colours.accent : colours.wait));
      drawSeries(pen, scale, work, y + 3, 14, () => colours[hue(track.kind)], name);
    }
    drawSeries(pen, scale, track.path, y + 18, 3, () => colours.critical);
  }

  /** From each set to the end of the wait that it held up, once there are few enough to tell apart. */
  drawArrows(pen, scale, track, top) {
    const { events, tracks } = this.data;
    const [first, last] = [track.waits.find(scale.from), track.waits.find(scale.to)];
    if (last - first > 24) return;
    pen.strokeStyle = pen.fillStyle = this.page.colours.muted;
    for (const id of track.waits.ids.slice(first, last)) {
      const set = id - events.set[id];
      const row = this.rowOf.get(tracks[events.track[set]]);
      if (set === id || row === undefined) continue;
      const [x, y] = [scale.x(events.to[id]), top(this.rowOf.get(track)) + 10];
      pen.beginPath();
      pen.moveTo(scale.x(events.from[set]), top(row) + 10);
      pen.lineTo(x, y);
      pen.globalAlpha = 0.45;
      pen.stroke();
      pen.globalAlpha = 1;
      pen.fillRect(x - 1.5, y - 1.5, 3, 3);
    }
  }
}
