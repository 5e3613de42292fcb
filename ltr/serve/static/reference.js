// Sends the reference page's examples. A search fills in the forms that follow it.

function fillIn(path, body) {
  document.querySelector(`[data-path$="${path}"] textarea`).value = JSON.stringify(body, null, 1);
}

for (const form of document.querySelectorAll("form.try")) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const body = form.querySelector("textarea")?.value;
    const parameters = new URLSearchParams(new FormData(form));
    const address = new URL(`.${form.dataset.path.replace("{id}", encodeURIComponent(parameters.get("id")))}`, location);
    parameters.delete("id");
    address.search = parameters;
    const response = await fetch(address, body === undefined ? {} : { method: "POST", headers: { "Content-Type": "application/json" }, body });
    const answer = await response.json();
    const command = `curl '${address}'${body ? ` --json '${body.replace(/\n/g, "").replaceAll("'", "'\\''")}'` : ""}`;
    form.querySelector("output").value = `${command}\n${response.status}\n${JSON.stringify(answer, null, 1)}`;
    if (form.dataset.path.endsWith("/search") && answer.results?.length) {
      const ids = answer.results.map((result) => result.question_id);
      for (const field of document.querySelectorAll("[name=id]")) field.value = ids[0];
      fillIn("/click", { impression_id: answer.impression_id ?? "not-logged", question_id: ids[0] });
      fillIn("/rerank", { q: parameters.get("q"), candidates: ids.reverse() });
    }
  });
}
