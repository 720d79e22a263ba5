// Every answer is on the page already. This only picks those that fit what the reader asks for.
const byId = id => document.getElementById(id);
const controls = ["loss", "epsilon", "trust"].map(byId);
const { opening, datasets } = JSON.parse(byId("variants").textContent);
const configured = wishes();

// A comma is a decimal mark, but "1,000" could be either kind.
function number(text) {
  if (/^(∞|\.?inf(inity)?)$/i.test(text)) return Infinity;
  const plain = /^(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(text) && !/^[1-9]\d{0,2},\d{3}$/.test(text);
  return plain ? Number(text.replace(",", ".")) : NaN;
}

function wishes() {
  const [loss, epsilon, trust] = controls.map(field => field.value.trim());
  return { loss: number(loss.replace(/\s*%$/, "")), epsilon: number(epsilon), trust: trust === "true" };
}

// A dataset's regions ascend, so the last one that starts within the wishes holds them.
function partsFor({ loss, epsilon, trust }) {
  const fits = ([trusts, leastEpsilon, , leastLoss]) =>
    trusts === trust && leastEpsilon <= epsilon && leastLoss <= loss;
  return datasets.flatMap(regions => regions.findLast(fits)[2]);
}

function configLine({ loss, epsilon, trust }) {
  // A config takes no infinite ε, and this one allows every setting that has a proof.
  const most = epsilon < Infinity ? epsilon : Math.ceil(Math.max(...datasets.flat().map(one => one[1])));
  return `report: {tolerated_loss_pct: ${loss}, max_epsilon: ${most}, trust_server: ${trust}}`;
}

function show() {
  const wanted = wishes();
  const valid = wanted.loss <= 100 && wanted.epsilon >= 0;
  const changed = Object.keys(wanted).some(key => wanted[key] !== configured[key]);
  const parts = new Set(!valid ? [] : changed ? partsFor(wanted) : opening);
  for (const one of document.querySelectorAll("[data-part]")) one.hidden = !parts.has(+one.dataset.part);
  for (const one of document.querySelectorAll(".follows")) one.hidden = !valid;
  byId("prompt").hidden = valid;
  byId("changed").hidden = !(valid && changed);
  byId("config-lines").textContent = configLine(wanted);
  return changed;
}

function choose() {
  const address = new URL(location);
  address.search = show() ? new URLSearchParams(controls.map(field => [field.id, field.value])) : "";
  history.replaceState(null, "", address);
}

const sent = new URLSearchParams(location.search);
for (const field of controls) {
  if (sent.has(field.id)) field.value = sent.get(field.id);
  for (const event of ["input", "change"]) field.addEventListener(event, choose);
}
controls[2].value ||= configured.trust;
show();
addEventListener("pageshow", show);
