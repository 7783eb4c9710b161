// What a program can rely on in a protocol document, without the prose.
//
// An outline has `entries`, such as a route, a stream or a command, and the named `types` that they refer to. An entry
// `takes` some things, `needs` some of those, and `gives` others. Each thing has a JSON Schema, or one of its short
// forms: "#Cursor" for a named type, "string|null", `{ fields: { id: …, "optional?": … } }`, or `true` for anything.

const PROSE = ["description", "title", "default", "examples", "format"];

export const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, it]) => [key, change(it)]));

const target = (document, it) =>
  it.$ref
    ?.split("/")
    .slice(1)
    .reduce((part, key) => part[key], document) ?? it;
const lastPart = ({ $ref }) => $ref.split("/").pop();

/** A type is known by its name, and a message as `message NAME`. */
const typeAt = (path) => path.replace("#/components/schemas/", "").replace(/^.*\/messages\/([^/]+).*/, "message $1");

function plain(schema = true) {
  if (typeof schema === "boolean") return schema;
  const kept = Object.fromEntries(Object.entries(schema).filter(([keyword]) => !PROSE.includes(keyword)));
  if (kept.$ref) kept.$ref = typeAt(kept.$ref);
  if (kept.properties) kept.properties = mapValues(kept.properties, plain);
  for (const keyword of ["items", "additionalProperties"]) if (kept[keyword]) kept[keyword] = plain(kept[keyword]);
  for (const keyword of ["allOf", "anyOf", "oneOf"]) if (kept[keyword]) kept[keyword] = kept[keyword].map(plain);

  const keywords = Object.keys(kept).toSorted().join();
  if (kept.type === "object" && /^properties,(required,)?type$/.test(keywords)) {
    const marked = ([name, it]) => [kept.required?.includes(name) ? name : `${name}?`, it];
    return { fields: Object.fromEntries(Object.entries(kept.properties).map(marked)) };
  }
  if (keywords === "type") return [kept.type].flat().join("|");
  return keywords === "$ref" ? `#${kept.$ref}` : kept;
}

const keys = (names) => Object.fromEntries(names.map((name) => [`key ${name}`, true]));

export function outlineOpenApi(document) {
  const entries = {};
  for (const [path, methods] of Object.entries(document.paths)) {
    for (const [method, operation] of Object.entries(methods)) {
      const [takes, needs] = request(document, operation);
      entries[`${method.toUpperCase()} ${path}`] = { takes, needs, gives: answers(document, operation) };
    }
  }
  return { entries, types: mapValues(document.components.schemas, plain) };
}

function request(document, { security, parameters = [], requestBody }) {
  const [takes, needs] = [keys(security.map((each) => Object.keys(each)[0] ?? "none")), []];
  for (const { in: place, name, schema, required } of parameters.map((each) => target(document, each))) {
    if (place === "path") continue;
    takes[`${place} ${name}`] = plain(schema);
    if (required) needs.push(`${place} ${name}`);
  }
  for (const [type, { schema }] of Object.entries(requestBody?.content ?? {})) takes[`body ${type}`] = plain(schema);
  if (requestBody?.required) needs.push("body");
  return [takes, needs];
}

/** A status that is named only to explain a refusal adds nothing to `default`. */
function answers(document, { responses }) {
  const gives = {};
  for (const [status, response] of Object.entries(responses)) {
    if (status !== "default" && response.$ref === responses.default.$ref) continue;
    const { content = { empty: {} }, headers = {} } = target(document, response);
    for (const [type, { schema }] of Object.entries(content)) gives[`${status} ${type}`] = plain(schema);
    for (const name of Object.keys(headers)) gives[`${status} header ${name}`] = true;
  }
  return gives;
}

export function outlineAsyncApi(document) {
  const [entries, { schemas, messages }] = [{}, document.components];
  for (const operation of Object.values(document.operations)) {
    const { address } = target(document, operation.channel);
    const entry = (entries[address] ??= { takes: keys(operation.security?.map(lastPart) ?? ["none"]), gives: {} });
    const side = operation.action === "send" ? entry.gives : entry.takes;
    for (const name of operation.messages.map(lastPart)) side[name] = `#message ${name}`;
  }
  const payloads = Object.entries(messages).map(([name, { payload }]) => [`message ${name}`, payload]);
  return { entries, types: mapValues({ ...Object.fromEntries(payloads), ...schemas }, plain) };
}
