// The page of runs: an overview, and for each run a timeline with an inspector.

const STORIES = [...document.querySelectorAll('script[type="application/json"]:not(#data)')];
const FOLDER = document.title.replace(/ · donegate$/, "");
const OUTCOMES = {
  accepted: ["good", "Accepted"],
  open: ["accent", "Open: not done"],
  needs_review: ["warn", "Needs review"],
  gave_up: ["warn", "Gave up"],
  exhausted: ["bad", "Exhausted: not done"],
  unverified: ["warn", "Unverified"],
  unknown: ["bad", "Damaged: outcome unknown"],
  unreadable: ["bad", "Unreadable"],
};
// Why a verdict is no longer about the work as it stands: for a badge, and in full.
const STALE = {
  files: ["since changed", "When this page was written, the files were no longer those that were"],
  calls: ["since changed", "The agent called a tool after the work was"],
  later_run: ["earlier", "A later run has worked in this folder since the work was"],
};
const DECIDED = { accepted: "accepted", needs_review: "put up for review" };
const isStale = (run) => run.stale && run.outcome in DECIDED;

function outcomeBadge(run, attributes) {
  const [tone, words] = OUTCOMES[run.outcome];
  if (!isStale(run)) return badge(tone, words, attributes);
  return badge(run.stale === "later_run" ? "plain" : "warn", `${words}, ${STALE[run.stale][0]}`, attributes);
}

const FILTERS = {
  All: () => true,
  Claims: (entry) => entry.group === "claims",
  Checks: (entry) => entry.group === "checks",
  Tools: (entry) => entry.group === "tools",
  Problems: (entry) => entry.tone === "bad" || entry.tone === "warn" || !entry.trusted,
};
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const when = (run) => (run.began === undefined ? "–" : dates.format(run.began * 1000));

// Buttons of which one is pressed.
function chips(names, onPick) {
  const buttons = names.map((name) => el("button.chip", { onclick: () => (press(name), onPick(name)) }, name));
  const press = (picked) => buttons.forEach((button, n) => button.setAttribute("aria-pressed", names[n] === picked));
  return { buttons, press };
}

function banners(run) {
  const { damage, torn } = run.chain;
  return [
    damage && el("p.banner.bad", `The journal is damaged: ${damage}. Nothing from there on can be trusted.`),
    torn && el("p.banner.warn", "The journal's last line was cut short, and is left out."),
    isStale(run) && el("p.banner.warn", `${STALE[run.stale][1]} ${DECIDED[run.outcome]}.`),
  ];
}

// What a reviewer needs, on one screen: the task, the question, how to answer, and the work.
function review(run) {
  const judged = run.entries.findLast((entry) => entry.type === "judged");
  const part = (title, content) => content && [el("h3", title), content];
  const { refusals } = run.entries.findLast((entry) => entry.refusals);
  const disputed = refusals.filter(({ code }) => code === "challenge_failed"); // the test is what is in question
  const questions = refusals.filter((one) => !disputed.includes(one)).map(({ message }) => el("p", message.split("\n", 2).join(" ")));
  const said = judged.sections?.map(([title, text]) => part(title, el(judged.changed ? "pre.task" : "pre", text)));
  return el(
    "section.panel.review",
    { "aria-label": "Review" },
    el(
      "div",
      part("The task", run.task && el("pre.task", run.task)),
      part("Why a person is asked", el("div.task", questions)),
      part("To answer, run one of these", el("pre.how", run.how_to_answer)),
      judged.changed > 0 && said,
    ),
    el("div.work", { tabindex: 0 }, disputed.map(refusalCard), changeCards(judged, run), !judged.changed && said),
  );
}

function facts(run, onStep) {
  const { entries } = run;
  const fact = (n, noun) => n > 0 && el("span", el("b", number(n)), ` ${plural(n, noun)}`);
  const having = (type) => entries.filter((entry) => entry.type === type);
  const current = run.steps.indexOf(entries.findLast((entry) => entry.trusted)?.step);
  const steps = run.steps.map((name, n) => {
    const first = entries.find((entry) => entry.step === name);
    const isFinished = n < current || run.outcome === "accepted";
    const tone = isFinished ? "good" : n === current ? OUTCOMES[run.outcome][0] : "plain";
    const attributes = { onclick: () => onStep(first), disabled: first ? undefined : "" };
    return [n > 0 && "›", el(`button.badge.${tone}`, attributes, isFinished && "✓ ", name)];
  });
  return el(
    "div.facts",
    steps.length > 1 && el("nav.steps", { "aria-label": "Steps" }, steps),
    fact(having("claimed").length, "claim"),
    fact(having("judged").filter((entry) => entry.tone !== "good" && !entry.is_review).length, "refusal"),
    fact(entries.filter((entry) => entry.is_review).length, "review"),
    fact(having("checked").length, "check"),
    fact(Math.max(having("tool_called").length, having("tool_returned").length + having("tool_failed").length), "tool call"),
    el("span", el("b", duration(entries.at(-1).seconds))),
    el("span.grow"),
    el("span", `${run.file} · ${when(run)}`),
  );
}

// A copy of a journal has the same id, so a link names the file too.
const linkTo = (run) => ({ run: run.id, file: run.file });

let timeline; // of the run that is open, if one is
let picker; // made once, so that it can keep the focus from run to run

function runPicker(run) {
  const readable = DATA.runs.filter((other) => other.outcome !== "unreadable");
  picker ??= el(
    "select.control",
    { "aria-label": "Run", onchange: () => go(linkTo(readable[picker.selectedIndex])) },
    readable.map((other) => el("option", { value: other.file }, `${other.file}: ${outcomeBadge(other).textContent}`)),
  );
  picker.value = run.file;
  return picker;
}

function openRun(line, seq, notice) {
  const run = { ...line, ...JSON.parse(STORIES[DATA.runs.indexOf(line)].textContent) };
  const { entries } = run;
  const inspector = el("section.panel.inspector", { "aria-label": "Inspector", tabindex: 0 });
  timeline = new Timeline((entry, options) => {
    show(inspector, inspection(entry, run));
    inspector.scrollTop = 0;
    address.set({ ...linkTo(run), event: entry.seq, show: filter !== "All" && filter, find: search.value }, options);
    if (options?.isNew) bringIntoView(inspector);
  });

  let filter = Object.hasOwn(FILTERS, address.get("show")) ? address.get("show") : "All";
  const texts = new Map();
  const textOf = (entry) => {
    const { title, summary, sections, notes, tests, refusals, seen, not_checked, changes = [] } = entry;
    const words = (part) => (part && typeof part === "object" ? Object.values(part).flatMap(words) : (part ?? []));
    const parts = [title, summary, sections, notes, tests, refusals, seen, not_checked, changes.map((n) => run.changes[n])];
    return words(parts).join("\n").toLowerCase();
  };
  const mentions = (entry, word) => (texts.get(entry) ?? texts.set(entry, textOf(entry)).get(entry)).includes(word);
  const refilter = (wanted = timeline.selected) => {
    const word = search.value.trim().toLowerCase();
    const found = entries.filter((entry) => FILTERS[filter](entry) && (!word || mentions(entry, word)));
    timeline.list(found);
    timeline.select(found.includes(wanted) ? wanted : found[0]);
  };
  const search = el("input.control", { type: "search", placeholder: "Search", "aria-label": "Search", oninput: () => refilter() });
  const useful = Object.keys(FILTERS).filter((name) => run.entries.some(FILTERS[name]));
  const kinds = chips(useful, (name) => ((filter = name), refilter()));
  const reveal = (entry, options) => {
    [filter, search.value] = ["All", ""];
    kinds.press(filter);
    timeline.list(entries);
    timeline.select(entry, options);
  };

  const linked = entries.find((entry) => String(entry.seq) === seq);
  const hadFocus = document.activeElement === picker;
  const { damage, head } = run.chain;
  show(
    document.body,
    header(
      DATA.is_folder && el("button.control", { onclick: () => go({}) }, "‹ All runs"),
      el("h1", run.name),
      outcomeBadge(run, { id: "outcome" }),
      el("span.grow"),
      DATA.runs.length > 1 && runPicker(run),
      damage
        ? badge("bad", "Chain broken", { id: "chain" })
        : badge("plain", "✓ Chain verified", { id: "chain", title: `Last hash: ${head}` }),
    ),
    el(
      "main",
      notice,
      seq && !linked && el("p.banner.warn", `The link names event ${seq}, which this run does not have.`),
      banners(run),
      run.how_to_answer ? review(run) : run.task && el("pre.task.panel", { "aria-label": "Task" }, el("b", "Task: "), run.task),
      facts(run, (entry) => reveal(entry, { isNew: true })),
      el("div.split", el("section.panel.left", el("div.toolbar", kinds.buttons, search), timeline.node), inspector),
    ),
  );
  if (hadFocus) picker.focus();
  search.value = address.get("find") ?? "";
  kinds.press(filter);
  refilter(linked ?? entries.find((entry) => !entry.trusted) ?? entries.findLast((entry) => entry.group === "claims") ?? entries.at(-1));
}

const table = new Table(
  "run",
  [
    { ...text("Run", "file"), cell: (run) => [el("b", run.file), el("small", run.why ?? run.name)] },
    { ...text("Outcome", "outcome"), cell: (run) => outcomeBadge(run) },
    { ...amount("Began", "began"), cell: when },
    { ...amount("Took", "seconds"), cell: (run) => (run.seconds === undefined ? "–" : duration(run.seconds)) },
    amount("Claims", "claims"),
    { ...text("Top refusal", "refusal"), cell: (run) => run.refusal && el("code", run.refusal) },
  ],
  (run) => run.outcome !== "unreadable" && go(linkTo(run)),
);

function openOverview(notice) {
  const refilter = () => {
    const word = search.value.trim().toLowerCase();
    const mentions = (run) => [run.file, run.name, run.refusal].join("\n").toLowerCase().includes(word);
    table.list(DATA.runs.filter((run) => (!outcome.value || run.outcome === outcome.value) && mentions(run)));
    tally.textContent = `${number(table.items.length)} ${plural(table.items.length, "run")}`;
    address.set({ outcome: outcome.value, find: search.value });
  };
  const counted = Object.entries(Object.groupBy(DATA.runs, (run) => run.outcome));
  const outcome = choice("Outcome", "All outcomes", counted.map(([name, runs]) => [name, `${OUTCOMES[name][1]} (${runs.length})`]), refilter);
  const search = el("input.control", { type: "search", placeholder: "File, project or refusal", "aria-label": "Search", oninput: refilter });
  const tally = el("span.soft", { role: "status" });
  [timeline, outcome.value, search.value] = [null, address.get("outcome") ?? "", address.get("find") ?? ""];
  refilter();
  show(
    document.body,
    header(el("h1", FOLDER), el("span.grow")),
    el("main", notice, el("section.panel.overview", el("div.toolbar", outcome, search, tally), table.node)),
  );
  table.body.querySelector('[aria-current="true"]')?.focus();
}

function openAddress() {
  const [id, file] = [address.get("run"), address.get("file")];
  const copies = DATA.runs.filter((run) => run.id === id && run.outcome !== "unreadable");
  const line = copies.find((run) => run.file === file) ?? copies[0];
  let notice = id && !line && "The link names a run that is not on this page.";
  if (line && file && line.file !== file) notice = `The link names ${file}, which is not on this page. This is a copy of that run.`;
  notice &&= el("p.banner.warn", notice);
  if (line) table.marked = line;
  if (line || !DATA.is_folder) openRun(line ?? DATA.runs[0], line && address.get("event"), notice);
  else openOverview(notice);
}

function go(values) {
  address.set(values, { isNew: true });
  openAddress();
  scrollTo(0, 0);
}

document.addEventListener("keydown", (event) => {
  if (!timeline || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const isTyping = event.target.matches("input");
  const arrows = event.target.closest(".inspector") ? {} : { ArrowDown: 1, ArrowUp: -1 };
  const others = isTyping ? {} : { j: 1, k: -1, Home: -Infinity, End: Infinity };
  const by = { ...arrows, ...others }[event.key];
  if (by) timeline.move(by);
  else if (event.key === "/" && !isTyping) document.querySelector("input").focus();
  else return;
  event.preventDefault();
});

address.follow(openAddress);
