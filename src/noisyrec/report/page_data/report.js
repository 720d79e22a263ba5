// Every answer is on the page already. This only picks those that fit what the reader asks for.
const all = selector => [...document.querySelectorAll(selector)];
const tolerance = document.getElementById("tolerance");
const need = document.getElementById("need");

function choose() {
  const loss = tolerance.valueAsNumber;
  const valid = loss >= 0;
  document.getElementById("prompt").hidden = valid;
  for (const decision of all(".decision")) decision.hidden = !valid;
  if (!valid) return;
  const options = all(".option").filter(({ dataset }) =>
    dataset.need === need.value && Number(dataset.start) <= loss && loss < Number(dataset.stop));
  const settings = some => some.map(option => option.dataset.setting);
  const chosen = settings(options.filter(option => "chosen" in option.dataset));
  for (const option of all(".option")) option.hidden = !options.includes(option);
  for (const card of all("[data-card]")) card.hidden = !chosen.includes(card.dataset.card);
  for (const answer of all("[data-about]"))
    answer.hidden = !settings(options).includes(answer.dataset.about);
}

if (tolerance) {
  for (const field of [tolerance, need])
    for (const event of ["input", "change"]) field.addEventListener(event, choose);
  addEventListener("pageshow", choose);
}

// Paper cannot be unfolded.
let folded = [];
addEventListener("beforeprint", () => {
  folded = all("details:not([open])");
  for (const details of folded) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of folded) details.open = false;
});
