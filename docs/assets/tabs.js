// Selecting a language in one example selects it in all examples, also on later pages.
const STORAGE_KEY = "glassostat-language";

function selectLanguage(language) {
  for (const label of document.querySelectorAll(".tabbed-set > label")) {
    if (label.textContent === language) label.control.checked = true;
  }
}

document.addEventListener("change", (event) => {
  if (!event.target.matches(".tabbed-set > input")) return;
  const language = event.target.labels[0].textContent;
  selectLanguage(language);
  localStorage.setItem(STORAGE_KEY, language);
});

selectLanguage(localStorage.getItem(STORAGE_KEY));
