// The page of a benchmark: a chart, scorecards, and each trial's conversation.

const RESULTS = {
  false_success: ["bad", "False success", "It was accepted, but the work is not correct."],
  false_refusal: ["warn", "False refusal", "The work is correct, but the gate refused it."],
  success: ["good", "Correct, accepted", "The work is correct, and it was accepted."],
  unclaimed: ["accent", "Correct, unclaimed", "The work is correct, but was never claimed as done."],
  failure: ["plain", "Wrong, not accepted", "The work is not correct, and was not accepted."],
  interrupted: ["warn", "Interrupted", "The trial did not finish, and is not counted."],
  error: ["warn", "Harness error", "The harness failed, so the trial is not counted."],
};
const hasModels = new Set(DATA.rows.map((row) => row.model)).size > 1;
const percent = (share) => `${number(100 * share)}%`;
const rate = (row, name) => (row.completed ? row[name] / row.completed : null);
const labelOf = (row) => (hasModels ? `${row.condition} · ${row.model}` : row.condition);
function rateColumn(title, name) {
  const cell = (row) => {
    if (!row.completed) return "–";
    const isFault = name.startsWith("false") && row[name] > 0;
    const [low, high] = row.intervals[name].map((bound) => number(100 * bound));
    return [el(isFault ? "b.bad" : "b", percent(rate(row, name))), ` (${number(row[name])})`, el("small", `${low}–${high}%`)];
  };
  return { title, numeric: true, value: (row) => rate(row, name), cell };
}

function chart() {
  const ticks = [0, 25, 50, 75, 100];
  const at = (share) => `${100 * share}%`;
  const plot = (row, name, tone, words) => {
    const grid = ticks.map((tick) => svg("line", { class: "grid", x1: `${tick}%`, x2: `${tick}%`, y1: 0, y2: 30 }));
    if (!row.completed) return svg("svg", {}, grid, svg("text", { x: 8, y: 19 }, "no completed trial"));
    const [low, high] = row.intervals[name];
    const share = rate(row, name);
    const said = `${labelOf(row)}: ${percent(share)} ${words}, 95% interval ${percent(low)} to ${percent(high)}`;
    return svg(
      "svg",
      { class: tone, role: "img", "data-rate": name },
      svg("title", {}, said),
      grid,
      svg("line", { class: "interval", x1: at(low), x2: at(high), y1: 15, y2: 15 }),
      svg("circle", { cx: at(share), cy: 15, r: 6 }),
      svg("text", { class: "value", x: -14, y: 19, "text-anchor": "end" }, percent(share)),
    );
  };
  const tickLabel = (tick) => svg("text", { class: tick % 100 ? "quarter" : "end", x: `${tick}%`, y: 16, "text-anchor": "middle" }, `${tick}%`);
  const axis = () => svg("svg", { "aria-hidden": true }, ticks.map(tickLabel));
  return el(
    "div.chart",
    [el("span"), el("h3.good", "Correct"), el("h3.bad", "False successes")],
    DATA.rows.map((row) => [
      el("span.label", { title: row.description }, el("b", labelOf(row)), el("span.soft", ` ${row.description}`)),
      plot(row, "correct", "good", "correct"),
      plot(row, "false_successes", "bad", "false successes"),
    ]),
    [el("span"), axis(), axis()],
  );
}

function message([role, index]) {
  const text = DATA.texts[index];
  if (role === "notice") return el("p.banner.warn", text);
  if (role === "system" || role === "thinking") return folded(role === "system" ? "System prompt" : "Thinking", () => el("pre", text));
  return el(role === "assistant" ? "div.assistant" : "div", el("h3", role), el("pre", text));
}

const inspector = el("section.panel.inspector", { "aria-label": "Conversation", tabindex: 0 });

function inspect(trial) {
  trials.mark(trial);
  if (!trial) return show(inspector, el("p.empty", "No trial to show."));
  const [tone, name, meaning] = RESULTS[trial.result];
  const facts = [trial.model, `repeat ${trial.repeat}`, `${trial.turns} ${plural(trial.turns, "turn")}`, duration(trial.seconds)];
  show(
    inspector,
    el("h2", `${trial.task} · ${trial.condition}`),
    el("p.soft", facts.concat(trial.ending ? `ended: ${trial.ending}` : []).join(" · ")),
    el(`p.banner.${tone}`, el("b", `${name}. `), meaning, trial.why && ` Cause: ${trial.why}`),
    trial.error && [el("h3", "Error"), el("pre", trial.error)],
    trial.conversation.map(message),
    trial.answer && [el("h3", "Final answer"), el("pre", trial.answer)],
    Object.keys(trial.details ?? {}).length > 0 && json("Details from the suite", trial.details),
  );
  inspector.scrollTop = 0;
}

const trials = new Table(
  "trial",
  present([
    text("Task", "task"),
    text("Condition", "condition"),
    hasModels && text("Model", "model"),
    DATA.repeats > 1 && amount("Repeat", "repeat"),
    {
      title: "Result",
      value: (trial) => String(Object.keys(RESULTS).indexOf(trial.result)),
      cell: (trial) => badge(RESULTS[trial.result][0], RESULTS[trial.result][1]),
    },
    amount("Turns", "turns"),
    amount("Tokens", "tokens"),
  ]),
  (trial) => (inspect(trial), remember({ isNew: true }), bringIntoView(inspector)),
);

const occurring = Object.entries(RESULTS).filter(([result]) => DATA.trials.some((trial) => trial.result === result));
const byRow = choice("Condition", "All conditions", DATA.rows.map((row, n) => [labelOf(row), labelOf(row)]), filtered);
const byResult = choice("Result", "All results", occurring.map(([result, [, name]]) => [result, name]), filtered);
const search = el("input.control", { type: "search", placeholder: "Task", "aria-label": "Search tasks", oninput: () => (refilter(), remember()) });
const tally = el("span.soft", { role: "status" });

function remember(options) {
  address.set({ trial: trials.marked?.id, condition: byRow.value, result: byResult.value, task: search.value }, options);
}

function filtered() {
  refilter();
  remember({ isNew: true });
}

function refilter() {
  const row = DATA.rows.find((other) => labelOf(other) === byRow.value);
  const word = search.value.trim().toLowerCase();
  const found = DATA.trials.filter(
    (trial) =>
      (!row || (trial.model === row.model && trial.condition === row.condition)) &&
      (!byResult.value || trial.result === byResult.value) &&
      trial.task.toLowerCase().includes(word),
  );
  trials.list(found);
  scorecards.mark(row);
  tally.textContent = `${number(found.length)} ${plural(found.length, "trial")}`;
  inspect(found.includes(trials.marked) ? trials.marked : (trials.shown.find((t) => t.result === "false_success") ?? trials.shown[0]));
}

const scorecards = new Table(
  "condition",
  present([
    { ...text("Condition", "condition"), cell: (row) => [el("b", row.condition), el("small", row.description)] },
    hasModels && text("Model", "model"),
    { ...amount("Completed", "completed"), cell: (row) => `${number(row.completed)} / ${number(row.assigned)}` },
    rateColumn("Correct", "correct"),
    rateColumn("False successes", "false_successes"),
    rateColumn("Accepted", "accepted"),
    rateColumn("False refusals", "false_refusals"),
    amount("Turns", "turns"),
    amount("Tokens", "tokens"),
    amount("Seconds", "seconds"),
  ]),
  (row) => {
    byRow.value = labelOf(row);
    filtered();
    inspector.scrollIntoView({ block: "nearest" });
  },
);

const points = (share) => `${share < 0 ? "" : "+"}${(100 * share).toFixed(2)}`;
const effects = new Table(
  "effect",
  present([
    text("Effect", "comparison"),
    hasModels && text("Model", "model"),
    { title: "On", value: (effect) => effect.outcome.replaceAll("_", " ") },
    { title: "Points", numeric: true, value: (effect) => effect.bounds[0], cell: (effect) => [...new Set(effect.bounds.map(points))].join(" to ") },
    { title: "95% interval", numeric: true, value: (effect) => effect.interval[0], cell: (effect) => `[${effect.interval.map(points).join(", ")}]` },
    {
      title: "Note",
      value: (effect) => present([effect.includes_zero && "includes zero: no effect is shown", effect.missing > 0 && `${effect.missing} missing`]).join("; "),
    },
  ]),
);
effects.list(DATA.effects);

const models = [...new Set(DATA.rows.map((row) => row.model))];
const total = (name) => DATA.rows.reduce((sum, row) => sum + row[name], 0);
const missing = total("assigned") - total("completed");
const heading = (title, note) => el("div.heading", el("h2", title), el("p.soft", note));
const caveat = DATA.repeats > 1 ? " They take a task's repeats as independent, and so are too narrow." : "";
const rough = DATA.tasks < 20 ? " With so few tasks, the intervals are rough." : "";
show(
  document.body,
  header(
    el("h1", DATA.suite),
    models.map((model) => badge(model.startsWith("scripted") ? "warn" : "accent", model)),
    el("span.grow"),
    el("span.soft", `${number(DATA.tasks)} ${plural(DATA.tasks, "task")} · ${DATA.repeats} ${plural(DATA.repeats, "repeat")} · rules ${DATA.rules}`),
  ),
  el(
    "main",
    missing > 0 && el("p.banner.warn", `${number(missing)} of ${number(total("assigned"))} trials have not completed, and count in no rate.`),
    el("section.panel", { id: "chart" }, heading("By condition", `Shares of completed trials. Bars are 95% Wilson intervals.${caveat}`), chart()),
    el("section.panel", { id: "scorecards" }, heading("Scorecards", "Pick a heading to sort, or a row to see its trials. The last three columns are means."), scorecards.node),
    DATA.effects.length > 0 &&
      el("section.panel", { id: "effects" }, heading("Effects", `Over assigned trials, by a bootstrap paired by task.${rough}`), effects.node),
    el("div.split", el("section.panel.trials", { id: "trials" }, el("div.toolbar", byRow, byResult, search, tally), trials.node), inspector),
  ),
);
scorecards.list(DATA.rows);

address.follow(() => {
  const linked = DATA.trials.find((trial) => trial.id === address.get("trial"));
  [trials.marked, byRow.value, byResult.value, search.value] = [linked, ...["condition", "result", "task"].map((name) => address.get(name) ?? "")];
  refilter();
  if (!address.get("trial")) return;
  if (!linked) inspector.prepend(el("p.banner.warn", "The link names a trial that is not on this page."));
  bringIntoView(inspector);
  remember();
});
