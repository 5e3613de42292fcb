// Sends the reference page's examples. A search fills in the click and the rerank that follow it.

function fillIn(path, body) {
  document.querySelector(`form[action$="${path}"] textarea`).value = JSON.stringify(body, null, 1);
}

for (const form of document.querySelectorAll("form.try")) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const body = form.querySelector("textarea")?.value;
    const parameters = new URLSearchParams(new FormData(form));
    const headers = { "Content-Type": "application/json" };
    const response = await (body === undefined
      ? fetch(`${form.action}?${parameters}`)
      : fetch(form.action, { method: "POST", headers, body }));
    const answer = await response.json();
    form.querySelector("output").value = `${response.status}\n${JSON.stringify(answer, null, 1)}`;
    if (form.action.endsWith("/search") && answer.results?.length) {
      const ids = answer.results.map((result) => result.question_id);
      fillIn("/click", { impression_id: answer.impression_id ?? "not-logged", question_id: ids[0] });
      fillIn("/rerank", { q: parameters.get("q"), candidates: ids.reverse() });
    }
  });
}
