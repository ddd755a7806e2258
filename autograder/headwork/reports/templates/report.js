const body = document.querySelector("#class tbody");
const rows = [...body.rows];

// Plain letters. Unicode takes the accent off é, and the collator knows that ø is an o and ß is ss.
const collator = new Intl.Collator("en", { sensitivity: "base" });
const PLAIN = [..."abcdefghijklmnopqrstuvwxyz", "ae", "oe", "ss"];
const letters = new Map(Object.entries({ ı: "i", ð: "d", þ: "th", ə: "e", ŋ: "n" }));
function plainLetter(letter) {
  if (!letters.has(letter))
    letters.set(letter, PLAIN.find((plain) => collator.compare(plain, letter) === 0) ?? letter);
  return letters.get(letter);
}
const fold = (text) =>
  text.replace(/['’‘`´ʻʼʹʾʿ]/g, "").normalize("NFKD").toLowerCase()
    .replace(/[\p{M}\p{Cf}]/gu, "").replace(/[^\0-\x7f]/gu, plainLetter);
const wordsOf = (text) => fold(text).match(/[\p{L}\p{N}]+/gu) ?? [];
const phraseOf = (text) => fold(text).replace(/[\s:]+/g, " ").trim();

// Müller is also Mueller.
const SPELT_OUT = { ä: "ae", ö: "oe", ø: "oe", ü: "ue", å: "aa" };
const speltOut = (name) => name.normalize().toLowerCase().replace(/[äöøüå]/g, (one) => SPELT_OUT[one]);
// Canvas joins a name's words, family name first, so any word may lead.
const joined = (words) => words.map((_, at) => [...words.slice(at), ...words.slice(0, at)].join(""));

function entryOf(row) {
  const texts = (selector, within = row) =>
    [...within.querySelectorAll(selector)].map((each) => each.textContent);
  const names = texts(".who bdi").flatMap((name) => [wordsOf(name), wordsOf(speltOut(name))]);
  const facts = texts(".fact").map((text) => ({ about: [], says: wordsOf(text) }));
  const mistakes = [];
  for (const loss of row.querySelectorAll(".loss")) {
    const [exercise] = texts("code", loss);
    for (const text of [exercise, ...texts("span", loss)])
      facts.push({ about: wordsOf(exercise), says: wordsOf(text) });
    for (const name of texts(".mistake", loss))
      mistakes.push(name, `${exercise} ${name}`, `${name} ${exercise}`);
  }
  return {
    row,
    names: names.flat(),
    joined: names.flatMap(joined),
    facts,
    mistakes: new Set(mistakes.map(phraseOf)),
  };
}

// Words that are not in the name must meet in one fact: two mistakes never add up to a third.
function matches(entry, phrase, words) {
  if (!words.length) return fold(entry.row.textContent).includes(phrase);
  const rest = words.filter((word) =>
    !entry.names.some((name) => name.includes(word)) &&
    !entry.joined.some((name) => name.startsWith(word)));
  return !rest.length || entry.facts.some(({ about, says }) =>
    rest.every((word) => about.includes(word) || says.some((own) => own.startsWith(word))));
}

let entries;
const search = document.querySelector("#search");
search.addEventListener("input", () => {
  entries ??= rows.map(entryOf);
  const phrase = phraseOf(search.value), words = wordsOf(search.value);
  const isMistake = entries.some((entry) => entry.mistakes.has(phrase));
  for (const entry of entries)
    entry.row.hidden = !(isMistake ? entry.mistakes.has(phrase) : matches(entry, phrase, words));
  const found = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  document.querySelector("#found").textContent =
    !phrase ? "" : isMistake ? `${found} made this mistake.` : `${found} found.`;
});

const headings = [...document.querySelectorAll("#class th[data-key]")];
for (const heading of headings) {
  heading.querySelector("button").addEventListener("click", () => {
    const key = heading.dataset.key;
    const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    body.append(...rows.sort((a, b) => direction * (a.dataset[key] - b.dataset[key])));
  });
}
