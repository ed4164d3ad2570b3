// All that there is to say about one event of a run.

const TEST_TONES = new Map([["passed", "good"], ["failed", "bad"]]);
const WHO_ACTS = new Map([["fixable", "for the agent to fix"], ["unverified", "for the operator"], ["needs_review", "for a person to review"]]);

// A test's demand before and after, with the lines marked that the other side lacks.
function expectation({ path, test, what, before, after }) {
  const side = (title, ours, theirs, tone) => {
    const others = new Set(theirs.split("\n"));
    const lines = ours.split("\n").map((line) => el(others.has(line) ? "span" : `span.${tone}`, line));
    return el("div", el("h3", title), ours ? el("pre.diff", lines) : el("p.soft", "Nothing"));
  };
  return el(
    "div.expectation",
    el("p", el("code", present([path, test]).join(": ")), el("span.soft", ` ${what}`)),
    (before || after) && el("div.sides", side("Before", before, after, "bad"), side("After", after, before, "good")),
  );
}

// A sentence, and below it what goes with it line for line: a test's source, or its output.
function headed(text, selector = "p", ...lead) {
  const [first, ...rest] = text.trim().split("\n");
  return [el(selector, lead, first), rest.length > 0 && el("pre", rest.join("\n"))];
}

const testList = (tests) => folded(`${number(tests.length)} ${plural(tests.length, "test")}`, () => el("pre", tests.join("\n")));

function refusalCard(refusal) {
  const { tests = [], expectations = [] } = refusal;
  const message = expectations.length ? refusal.message.split("\n")[0] : refusal.message;
  return el(
    `section.card.${refusal.kind === "fixable" ? "bad" : "warn"}`,
    el("header", el("code", refusal.code), el("span.soft", `${refusal.verifier} · ${WHO_ACTS.get(refusal.kind) ?? refusal.kind}`)),
    refusal.code === "challenge_failed" ? headed(message) : el(message.includes("\n") ? "pre" : "p", message),
    expectations.map(expectation),
    refusal.diff && diff(refusal.diff),
    refusal.revealed && [el("p.soft", "With the values, which the agent was not told:"), el("pre", refusal.revealed)],
    tests.some((id) => !message.includes(id)) && testList(tests),
    refusal.hint && headed(refusal.hint, "p.soft", el("b", "The agent was told: ")),
  );
}

function changeCard(change) {
  return el(
    "section.card.change.accent",
    el("header", el("code", change.path), el("span.soft", change.status)),
    change.diff ? diff(change.diff) : el("p.soft", change.why),
  );
}

function receipt(title, lines = []) {
  const item = ({ caveat, text, verifier, tests }) =>
    el("li", caveat && badge("warn", "Tolerated"), ` ${text} `, el("span.soft", verifier), tests.length > 0 && testList(tests));
  return lines.length > 0 && [el("h3", title), el("ul.receipt", { "aria-label": title }, lines.map(item))];
}

// The verdict that has the files of this claim, or of the claim that this review answers.
function judgedFor(entry, { entries }) {
  const isJudged = (other) => other.type === "judged";
  if (entry.type === "claimed") return entries.slice(entry.seq).find(isJudged);
  return entry.type === "reviewed" ? entries.slice(0, entry.seq).findLast(isJudged) : entry;
}

// What the agent did between the claim before and this one, and what that mended.
function comparison({ since, refusals = [] }, run) {
  const codes = (list = []) => new Set(list.map((refusal) => refusal.code));
  const [before, after] = [codes(run.entries[since.seq].refusals), codes(refusals)];
  const line = (title, found) => found.length > 0 && el("p", `${title}: `, el("code", found.join(", ")));
  return el(
    "div.since",
    line("No longer refused for", [...before].filter((code) => !after.has(code))),
    line("Still refused for", [...before].filter((code) => after.has(code))),
    line("Newly refused for", [...after].filter((code) => !before.has(code))),
    since.answer ? [el("h3", "The answer"), diff(since.answer)] : el("p", "The answer is the same."),
    since.changes?.length === 0 && el("p", "No file differs."),
    since.changes?.map((n) => changeCard(run.changes[n])),
  );
}

function changeCards({ changes = [], changed = 0, trusted, data }, run) {
  const why = trusted ? "the list of the baseline's files is missing" : "the chain is broken before it";
  return [
    !changed && data.edited > 0 && el("p.lead.soft", `This claim's changes are not shown: ${why}.`),
    changed > 0 && el("h3", `${number(changed)} ${plural(changed, "file")} changed between the baseline and this claim`),
    changes.map((n) => changeCard(run.changes[n])),
    changed > changes.length && el("p.lead", `And ${number(changed - changes.length)} more.`),
  ];
}

function inspection(entry, run) {
  const { sections = [], notes = [], tests = [] } = entry;
  const judged = judgedFor(entry, run) ?? entry;
  const verdict = entry.explained_by && run.entries.slice(entry.seq).find((other) => other.refusals);
  const refusals = verdict ? verdict.refusals.filter((one) => one.verifier === entry.explained_by) : (entry.refusals ?? []);
  return [
    el("h2", entry.title),
    el("p.soft", `Event ${entry.seq} · step ${entry.step} · ${duration(entry.seconds)} into the run`),
    !entry.trusted && el("p.banner.bad", "The chain is broken at or before this event. It may be forged."),
    !(sections.length || refusals.length || judged.changed) && el("p.lead", entry.summary),
    judged.since && folded("Compare with the claim before", () => comparison(judged, run)),
    sections.map(([title, text]) => [el("h3", title), el("pre", text)]),
    refusals.map(refusalCard),
    receipt("Seen", entry.seen),
    receipt("Not checked", entry.not_checked),
    notes.length > 0 && [el("h3", "Notes"), notes.map((note) => el("p", note))],
    tests.length > 0 && [
      el("h3", "Tests"),
      el("div.tests", tests.map(([id, status]) => [badge(TEST_TONES.get(status) ?? "plain", status), el("code", id)])),
    ],
    changeCards(judged, run),
    json("Event data", entry.data),
  ];
}
