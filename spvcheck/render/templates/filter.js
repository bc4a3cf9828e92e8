const form = document.getElementById("filter");
const findings = [...document.querySelectorAll("article")];

function filter() {
  const { text, status, main, shown } = form.elements;
  const words = text.value.toLowerCase().split(/\s+/);
  for (const finding of findings) {
    const pass = finding.parentElement.querySelector("h4")?.textContent ?? "";
    const kind = finding.parentElement.parentElement.querySelector("h3").className;
    const said = `${kind} ${pass} ${finding.textContent}`.toLowerCase();
    finding.hidden = !(
      words.every(word => said.includes(word)) &&
      ["", finding.dataset.status].includes(status.value) &&
      ["", finding.dataset.main].includes(main.value)
    );
  }
  for (const group of document.querySelectorAll(".group")) {
    group.hidden = !group.querySelector("article:not([hidden])");
  }
  shown.value = `${findings.filter(finding => !finding.hidden).length} of ${findings.length}`;
}

if (form) {
  form.hidden = false;
  form.addEventListener("input", filter);
  form.addEventListener("submit", event => event.preventDefault());
  // A browser restores the fields when the user comes back from a report.
  addEventListener("pageshow", filter);
}
