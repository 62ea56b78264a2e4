
// A map of each memory of the chosen core, and of the cores that share its blocks.

const [MAP_HEIGHT, LABEL_HEIGHT, MOST_BOXES] = [96, 12, 6000];

/** Cuts a map into bands as high as a label, each with the buffers at its middle. Equal neighbours are joined. */
function bands({ buffers, top }) {
  const all = [];
  for (let y = 0; y < MAP_HEIGHT; y += LABEL_HEIGHT) {
    const address = (top * (y + LABEL_HEIGHT / 2)) / MAP_HEIGHT;
    const here = buffers.filter(({ start, bytes }) => start <= address && address < start + bytes);
    const last = all.at(-1);
    if (last?.buffers.length === here.length && here.every((it, at) => it === last.buffers[at])) last.height += LABEL_HEIGHT;
    else all.push({ y, height: LABEL_HEIGHT, buffers: here });
  }
  return all;
}

class MemoryView {
  constructor(page, data, run) {
    Object.assign(this, { page, data, run, maps: [] });
  }

  showCore(core) {
    const { tracks, events, touches, lives, spaces } = this.data;
    const blockOf = (track) => events.block[track.work.ids[0]];
    const block = blockOf(tracks.find((track) => track.core === core && track.work.ids.length) ?? tracks[0]);
    const family = (name) => name.split(" ")[0];
    const isPartner = (track) => family(track.core) !== family(core) && blockOf(track) === block;
    const cores = new Set([core, ...tracks.filter(isPartner).map((track) => track.core)]);
    const wanted = tracks.map((track) => cores.has(track.core));
    const maps = new Map();
    for (const [name, table] of Object.entries({ touches, lives })) {
      for (let row = 0; row < table.rows; row++) {
        if (!wanted[table.owner[row]]) continue;
        const key = table.owner[row] * spaces.length + table.space[row];
        if (!maps.has(key)) {
          const [owner, space] = [tracks[table.owner[row]].core, spaces[table.space[row]]];
          maps.set(key, { owner, space, top: 1, touches: [], lives: [] });
        }
        const map = maps.get(key);
        map[name].push(row);
        map.top = Math.max(map.top, table.start[row] + table.bytes[row]);
      }
    }
    this.maps = [...maps].sort(([a], [b]) => a - b).map(([, map]) => this.furnish(map));
    fill("#memory", this.maps.map((map) => map.canvas));
  }

  furnish(map) {
    const { page, data } = this;
    map.buffers = data.buffers.filter((buffer) => buffer.space === map.space);
    if (!map.buffers.length) map.buffers = this.unnamedBuffers(map);
    map.top = map.buffers.reduce((top, buffer) => Math.max(top, buffer.start + buffer.bytes), map.top);
    map.bands = bands(map);
    const under = ({ offsetX, offsetY }) => {
      const scale = timeScale(page.view, map.canvas.clientWidth);
      const [time, address] = [scale.time(offsetX), (map.top * (offsetY - 18)) / MAP_HEIGHT];
      const holds = (start, bytes) => start <= address && address < start + bytes;
      const row = map.touches.findLast((row) => {
        const id = data.touches.event[row];
        const [from, to] = [data.events.from[id] - scale.perPixel, data.events.to[id] + scale.perPixel];
        return offsetX >= GUTTER && from <= time && time <= to && holds(data.touches.start[row], data.touches.bytes[row]);
      });
      return [data.touches.event[row], map.buffers.filter((buffer) => holds(buffer.start, buffer.bytes))];
    };
    map.canvas = make("canvas", {
      onpointermove(move) {
        const [id, buffers] = under(move);
        const lines = buffers.slice(0, 6).map((buffer) => `${buffer.name}: ${size(buffer.bytes)} at ${count(buffer.start)}`);
        showTip(move, lines.concat(id === undefined ? [] : data.describe(id)).join("\n"));
      },
      onpointerleave: (leave) => showTip(leave, ""),
      onclick(click) {
        const [id, buffers] = under(click);
        page.select(id === undefined ? buffers[0]?.site : data.siteOf(id), true);
      },
    });
    return map;
  }

  /** The ranges that instructions write, for a memory that a library fills at bare addresses, as Triton's does L0A and L0B. */
  unnamedBuffers(map) {
    const { touches, events, names, siteOf, expressionOf } = this.data;
    const ranges = new Map();
    for (const row of map.touches.filter((row) => touches.writes[row]).slice(0, MOST_BOXES)) {
      const [id, start, bytes] = [touches.event[row], touches.start[row], touches.bytes[row]];
      const [site, operand] = [siteOf(id), { L0A: "left of ", L0B: "right of " }[map.space]];
      const name = expressionOf(id) ? (operand ?? "") + expressionOf(id) : site ? shortSite(site) : names[events.name[id]];
      if (!(ranges.get(`${start} ${name}`)?.bytes > bytes)) ranges.set(`${start} ${name}`, { name, start, bytes, site });
    }
    return [...ranges.values()];
  }

  draw() {
    const { data: { events, touches, lives, tracks, siteOf }, page: { colours, view, selected } } = this;
    for (const map of this.maps) {
      const [pen, width] = surface(map.canvas, MAP_HEIGHT + 34);
      const scale = timeScale(view, width);
      const y = (address) => 18 + (MAP_HEIGHT * address) / map.top;
      const capacity = this.run.memories[map.space]?.capacity_bytes;
      pen.fillStyle = colours.ink;
      pen.fillText(`${map.space} of ${map.owner}: ${size(map.top)}${capacity ? ` of ${size(capacity)}` : ""}`, 0, 8);
      pen.fillStyle = colours.page;
      pen.fillRect(GUTTER, 18, width, MAP_HEIGHT);
      pen.fillStyle = colours.muted;
      for (const time of ticks(scale)) {
        pen.fillRect(Math.round(scale.x(time)), 18 + MAP_HEIGHT, 1, 4);
        pen.fillText(count(time), scale.x(time) + 3, MAP_HEIGHT + 27);
      }
      // Past so many boxes an even sample looks the same. A step that is prime avoids the beat of a loop.
      const boxes = (table, rows, span, paint) => {
        const shown = rows.filter((row) => span(row, "to") >= scale.from && span(row, "from") <= scale.to);
        const step = [1, 7, 31, 127, 509].find((it) => shown.length <= it * MOST_BOXES) ?? 2039;
        for (let at = 0; at < shown.length; at += step) {
          const [row, start] = [shown[at], table.start[shown[at]]];
          const left = Math.max(GUTTER, scale.x(span(row, "from")));
          paint(row);
          pen.fillRect(left, y(start), Math.max(1, scale.x(span(row, "to")) - left), Math.max(1, y(table.bytes[row]) - 18.5));
        }
      };
      pen.fillStyle = colours.rule;
      boxes(lives, map.lives, (row, side) => lives[side][row], () => {});
      boxes(touches, map.touches, (row, side) => events[side][touches.event[row]], (row) => {
        const id = touches.event[row];
        const isDimmed = selected && siteKey(siteOf(id)) !== siteKey(selected);
        pen.globalAlpha = isDimmed ? 0.12 : touches.writes[row] || selected ? 0.95 : 0.45;
        pen.fillStyle = colours[hue(tracks[events.track[id]].kind)];
      });
      pen.globalAlpha = 1;
      this.drawNames(pen, map);
    }
  }

  drawNames(pen, map) {
    pen.fillStyle = this.page.colours.muted;
    for (const { y, height, buffers } of map.bands.filter((band) => band.buffers.length)) {
      const others = buffers.length > 1 ? ` +${buffers.length - 1}` : "";
      label(pen, buffers[0].name, 0, 18 + y + height / 2, GUTTER - 10 - 6 * others.length, others);
      pen.fillRect(GUTTER - 5, 19 + y, 1, height - 2);
    }
  }
}
