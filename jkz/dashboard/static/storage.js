// JSON values in a browser's storage, under names that start with the project's and a topic.

export function shelf(storage, topic) {
  const prefix = `${document.body.dataset.project}\n${topic}\n`;
  return {
    get: (name) => JSON.parse(storage.getItem(prefix + name)),
    set: (name, value) => storage.setItem(prefix + name, JSON.stringify(value)),
    remove: (name) => storage.removeItem(prefix + name),
    names: () => Object.keys(storage).filter((key) => key.startsWith(prefix)).map((key) => key.slice(prefix.length)),
  };
}

if (document.querySelector("[data-signed-out]")) {
  sessionStorage.clear();
  localStorage.clear();
}
