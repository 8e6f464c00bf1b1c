// The URL fragment holds all of a page's state, as #page?name=value, so that links and the back button work.

function address(page, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null && value !== ""));
  return `#${page}${query.size ? `?${query}` : ""}`;
}

function currentPlace() {
  const [, page, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { page: page || "overview", parameters: Object.fromEntries(new URLSearchParams(query)) };
}

function changedAddress(changes) {
  const { page, parameters } = currentPlace();
  return address(page, { ...parameters, ...changes });
}

function change(changes) {
  location.hash = changedAddress(changes);
}

const dialoguesAddress = (entrant, filters = {}) => address("dialogues", { ...entrantOf(entrant), ...filters });
const procedureAddress = (entrant, scenario) => address("procedures", { ...entrantOf(entrant), scenario });
