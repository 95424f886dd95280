/* Where a run's samples came from, and how far they can be trusted. */

import { codeWeights, samplesOf } from "./data.js";
import { el, prose } from "./dom.js";
import { flagText, percent, whole } from "./format.js";

/** @typedef {import("./data.js").Row} Row */
/** @typedef {import("./data.js").Run} Run */

/** As GOOD_COVERAGE in profile/coverage.h. */
const GOOD_COVERAGE = 0.95;
const NOTABLY_UNNAMED = 0.02;

/**
 * @param {string} name
 * @param {string} value
 * @param {string} [tone] A class: "good" or "warning".
 */
function fact(name, value, tone = "") {
  return el(`div.fact.${tone}`, { "data-fact": name }, el("dt", {}, name), el("dd", {}, value));
}

/** @param {Row} result */
export function isSimulated(result) {
  return result.origin.includes("simulated");
}

/** @param {Row} result */
function coverageFact({ coverage }) {
  if (coverage === undefined)
    return fact("Coverage", "unknown");
  if (coverage >= GOOD_COVERAGE)
    return fact("Coverage", percent(coverage), "good");
  // As coverage_percent() in profile/coverage.h: 94.96% must not read as 95.0%.
  return fact("Coverage", percent(Math.min(coverage, GOOD_COVERAGE - 0.001)), "warning");
}

/** @param {Row} result */
export function facts(result) {
  const { processor, source, event, origin, duration, samples, lost } = result;

  return el("dl.facts", {},
    fact("Machine", processor && processor.name || "unknown"),
    fact("Source", event ? `${source} ${event}` : source),
    fact("Origin", origin, isSimulated(result) ? "warning" : ""),
    fact("Length", `${duration.toFixed(duration < 10 ? 2 : 1)} s`),
    fact("Samples", whole(samples)),
    lost > 0 && fact("Lost", whole(lost), "warning"),
    coverageFact(result));
}

/**
 * What ibsctl has to say about a result, in sentences.
 * @param {Row} result
 * @returns {string[]}
 */
export function notesOf(result) {
  const others = (result.other_sources || []).map((/** @type {string} */ source) =>
    `The recording has other samples too. A page made with \`--source ${source}\` shows them.`);

  return [
    /* The banner says that on every view. */
    ...result.notes.filter((/** @type {string} */ note) => !note.startsWith("Simulated samples")),
    ...(result.cut_short ? ["The recording was cut short."] : []),
    ...others,
  ];
}

/** @param {string[]} notes */
export function noteList(notes) {
  const given = notes.filter(Boolean);

  return given.length > 0 && el("ul.notes", {}, given.map((note) => el("li", {}, prose(note))));
}

/**
 * The name of the program that a run is mostly of.
 * @param {Row} result
 */
export function programName(result) {
  const [first] = result.process_names || [];

  if (!first || !first.comm || first.share <= 0.5)
    return "All processes";
  return first.share < 0.9 ? `${first.comm} and others` : first.comm;
}

/** @param {Run} run */
export function recordingName({ inputs: [first = "-", ...rest] }) {
  const name = first === "-" ? "standard input" : first;

  return rest.length > 0 ? `${name} and ${rest.length} more` : name;
}

/** @param {Record<string, string>} filters */
export function filterRemark(filters) {
  return flagText(filters) && `, only${flagText(filters)}`;
}

/**
 * ibsctl has told the page's maker why names are missing. Its reader must know of them too.
 * @param {Run} run
 */
export function unnamedNote(run) {
  const set = samplesOf(run, "functions");
  const { samples: { site }, sites } = set.tables;
  const weight = codeWeights(set);
  let [unnamed, all] = [0, 0];

  for (let i = 0; i < site.length; i++) {
    all += weight[i];
    unnamed += site[i] && !sites.offset[site[i]] ? weight[i] : 0;
  }
  return unnamed <= NOTABLY_UNNAMED * all ? "" :
    `${percent(unnamed / all)} is in code without names, which is shown as a file and an offset.`;
}
