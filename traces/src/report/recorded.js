// The panels of a vendor's trace or profile: its notes, its sums, and its times beside the model's.

/** How much longer the prediction is than the recorded time. */
function difference({ cycles, recorded_cycles }) {
  const share = cycles / recorded_cycles - 1;
  return Number.isFinite(share) ? share.toLocaleString("en-US", { style: "percent", minimumFractionDigits: 1, signDisplay: "exceptZero" }) : "";
}

function tableOf(headings, rows) {
  const line = (tag) => (cells) => make("tr", {}, cells.map((cell) => make(tag, {}, cell)));
  return make("table", {}, make("thead", {}, line("th")(headings)), make("tbody", {}, rows.map(line("td"))));
}

function recorded({ notes = [], opcodes = [], comparison }) {
  fill("#notes", notes.map((note) => make("li", {}, prose(note))));
  const sums = opcodes.map(([name, calls, cycles]) => [name, count(calls), count(cycles)]);
  fill("#opcodes", sums.length ? [tableOf(["Opcode", "Calls", "Cycles"], sums)] : []);
  const parts = comparison ? [["Core", comparison.cores], ["Pipe, busy", comparison.pipes], ["Opcode", comparison.opcodes]] : [];
  fill("#comparison", parts.map(([title, rows]) => {
    const shown = rows.filter((row) => row.cycles || row.recorded_cycles).sort((a, b) => b.recorded_cycles - a.recorded_cycles);
    const cells = shown.map((row) => [row.name, count(row.recorded_cycles), count(row.cycles), difference(row)]);
    return make("div", {}, tableOf([title, "Recorded", "Predicted", "Difference"], cells));
  }));
}
