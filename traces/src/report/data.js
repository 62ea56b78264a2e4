// The page's data, and the helpers that its parts share. Times are in cycles.

const $ = (selector) => document.querySelector(selector);
const count = (number) => Math.round(number).toLocaleString("en-US");
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
const shortSite = (site) => `${site.file.split(/[\\/]/).pop()}${site.line ? `:${site.line}` : ""}`;
const siteKey = (site) => (site ? `${site.line}:${site.file}` : "");
const [WORK, SET, WAIT] = [0, 1, 2];

function size(bytes) {
  const unit = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${+(bytes / 1024 ** unit).toFixed(1)} ${["B", "KiB", "MiB", "GiB"][unit]}`;
}

/** An element. Strings among its children become text, never markup. */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

/** The style sheet's name for the colour of a kind of pipe. */
function hue(kind) {
  const hues = { MTE2: "load", dma: "load", MTE1: "feed", gpsimd: "feed", M: "matrix", tensor: "matrix",
    V: "lanes", vector: "lanes", MTE3: "store", FIX: "store", scalar: "store" };
  const pipe = kind.split(".").pop();
  return Object.hasOwn(hues, pipe) ? hues[pipe] : "scalar";
}

/** The colours of the current theme, which a canvas cannot take from variables. */
function palette() {
  const probe = $("#tip");
  const names = ["card", "page", "ink", "muted", "rule", "wait", "accent", "critical", "load", "feed", "matrix", "lanes", "store", "scalar"];
  return Object.fromEntries(names.map((name) => {
    probe.style.outlineColor = `var(--${name})`;
    return [name, getComputedStyle(probe).outlineColor];
  }));
}

function showTip(pointer, text) {
  const tip = $("#tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.max(0, Math.min(pointer.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(pointer.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
}

/** A canvas's context, cleared and sized for the screen. */
function surface(canvas, height) {
  canvas.style.height = `${height}px`;
  const width = canvas.clientWidth;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle" });
  return [pen, width];
}

/** Draws text that is cut to `room` pixels, and then `suffix`. */
function label(pen, text, x, y, room, suffix = "") {
  const letters = Math.floor(room / 6);
  if (letters >= 4) pen.fillText((text.length > letters ? `${text.slice(0, letters - 1)}…` : text) + suffix, x, y, room + 6 * suffix.length);
}

/** The columns of a table that the report's writer packed. */
async function unpack({ rows, data }, names) {
  const text = atob(data);
  const packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
  const inflated = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(inflated).arrayBuffer());
  const columns = names.map((name) => (name === "from" || name === "to" ? new Float64Array(rows) : new Uint32Array(rows)));
  for (let row = 0, at = 0; row < rows; row++) {
    for (const column of columns) {
      let value = 0;
      for (let scale = 1; ; scale *= 128) {
        value += (bytes[at] & 127) * scale;
        if (bytes[at++] < 128) break;
      }
      column[row] = value;
    }
  }
  return { rows, ...Object.fromEntries(names.map((name, at) => [name, columns[at]])) };
}

/** Some rows of a table with `from` and `to`, in order and not overlapping, that can be searched by time. */
class Series {
  constructor(table, ids) {
    Object.assign(this, { table, ids, before: new Float64Array(ids.length + 1) });
    ids.forEach((id, at) => (this.before[at + 1] = this.before[at] + table.to[id] - table.from[id]));
  }

  /** The position of the first that ends after `time`. */
  find(time) {
    let [low, high] = [0, this.ids.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.table.to[this.ids[middle]] > time) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  /** The time that they cover before `time`. */
  covered(time) {
    const at = this.find(time);
    return this.before[at] + (at < this.ids.length ? Math.max(0, time - this.table.from[this.ids[at]]) : 0);
  }

  /** The row within `slack` of `time`, if any. */
  near(time, slack) {
    const within = (margin) => {
      const id = this.ids[this.find(time - margin)];
      return this.table.from[id] <= time + margin ? id : undefined;
    };
    return within(0) ?? within(slack);
  }
}

async function loadTimeline(stored) {
  const events = await unpack(stored.events, ["track", "block", "site", "name", "role", "from", "to", "bytes", "set"]);
  const path = await unpack(stored.path, ["event", "to"]);
  const touches = await unpack(stored.touches, ["event", "owner", "space", "start", "bytes", "writes"]);
  const lives = await unpack(stored.lives, ["owner", "space", "start", "bytes", "from", "to"]);
  const tick = 1 / stored.ticksPerCycle;
  const tracks = stored.tracks.map((track) => ({ ...track, work: [], waits: [], path: [], last: 0 }));
  let end = 1;
  for (let id = 0; id < events.rows; id++) {
    const track = tracks[events.track[id]];
    const [step, length] = [events.from[id], events.to[id]];
    track.last += step % 2 ? -(step - 1) / 2 : step / 2;
    events.from[id] = track.last * tick;
    events.to[id] = (track.last + length) * tick;
    end = Math.max(end, events.to[id]);
    if (length > 0) (events.role[id] === WORK ? track.work : track.waits).push(id);
  }
  path.from = new Float64Array(path.rows);
  for (let at = 0; at < path.rows; at++) {
    path.from[at] = at ? path.to[at - 1] : 0;
    path.to[at] = path.from[at] + path.to[at] * tick;
    tracks[events.track[path.event[at]]].path.push(at);
  }
  for (let at = 1; at < touches.rows; at++) touches.event[at] += touches.event[at - 1];
  for (let at = 0; at < lives.rows; at++) {
    lives.from[at] *= tick;
    lives.to[at] = lives.from[at] + lives.to[at] * tick;
  }
  for (const track of tracks) {
    Object.assign(track, { work: new Series(events, track.work), waits: new Series(events, track.waits), path: new Series(path, track.path) });
  }
  const siteOf = (id) => stored.sites[events.site[id] - 1];
  const expressionOf = (id) => stored.expressions[events.site[id] - 1];
  const senderOf = (id) => {
    const track = events.set[id] && tracks[events.track[id - events.set[id]]];
    return track && `${track.core} ${track.pipe}`;
  };
  /** What held up some work: the wait or the work of its pipe that ended as it began. */
  const heldBy = (id) => {
    const { waits, work } = tracks[events.track[id]];
    const wait = waits.near(events.from[id] - 0.5, 1);
    if (wait === undefined) return work.near(events.from[id] - 0.5, 0) === undefined ? "" : "follows the work before it on its pipe";
    const cause = senderOf(wait) ? `for ${senderOf(wait)}` : `(${stored.names[events.name[wait]]})`;
    return `waited ${count(events.to[wait] - events.from[wait])} cycles ${cause}`;
  };
  const describe = (id, span = `${count(events.to[id] - events.from[id])} cycles from ${count(events.from[id])}`) => {
    const [track, site, sender] = [tracks[events.track[id]], siteOf(id), senderOf(id)];
    return [
      expressionOf(id),
      `${stored.names[events.name[id]]}${site ? ` at ${shortSite(site)}` : ""}`,
      `${track.core} ${track.pipe}, block ${events.block[id]}`,
      span,
      events.bytes[id] && size(events.bytes[id]),
      events.role[id] === WORK ? heldBy(id) : sender && `waits for ${sender}`,
    ].filter(Boolean).join("\n");
  };
  return { ...stored, events, path, touches, lives, tracks, end, siteOf, expressionOf, describe };
}
