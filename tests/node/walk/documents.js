// The served documents, as a judge of requests, answers and frames.

import { Ajv2020 } from "ajv/dist/2020.js";

const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([key, it]) => [key, change(it)]));

/** The documents let a hub add fields. Today's hub must have none that they leave out. */
function closed(schema, base) {
  const isAnything = !["$ref", "type", "allOf", "anyOf", "oneOf"].some((keyword) => schema[keyword]);
  return isAnything ? schema : { ...closedWithin(schema, base), unevaluatedProperties: false };
}

/** Leaves the object itself open, since it may be one part of a larger one. */
function closedWithin(schema, base) {
  const result = { ...schema };
  if (schema.$ref) result.$ref = base + schema.$ref;
  if (schema.properties) result.properties = mapValues(schema.properties, (each) => closed(each, base));
  for (const keyword of ["items", "additionalProperties"]) {
    if (schema[keyword]) result[keyword] = closed(schema[keyword], base);
  }
  for (const keyword of ["allOf", "anyOf", "oneOf"]) {
    if (schema[keyword]) result[keyword] = schema[keyword].map((each) => closedWithin(each, base));
  }
  return result;
}

export class Documents {
  /** Operations, by `METHOD /path`. */
  routes = new Map();
  /** By address: the names of its messages, and its `security` in the form of an operation's. */
  streams = new Map();
  /** The name of each message that a frame has matched. */
  seen = new Set();
  #ajv = new Ajv2020({ strict: false, validateFormats: false, inlineRefs: false });
  #compiled = new Map();
  #openapi;
  #asyncapi;

  static async servedBy(url) {
    const read = async (name) => (await fetch(`${url}/${name}`)).json();
    return new Documents(await read("openapi.json"), await read("asyncapi.json"));
  }

  constructor(openapi, asyncapi) {
    [this.#openapi, this.#asyncapi] = [openapi, asyncapi];
    for (const [base, { components }] of Object.entries({ openapi, asyncapi })) {
      const schemas = mapValues(components.schemas, (schema) => closedWithin(schema, base));
      const messages = mapValues(components.messages ?? {}, ({ payload }) => ({
        payload: closedWithin(payload, base),
      }));
      this.#ajv.addSchema({ components: { schemas, messages } }, base);
    }
    for (const [path, methods] of Object.entries(openapi.paths)) {
      for (const [method, operation] of Object.entries(methods)) {
        this.routes.set(`${method.toUpperCase()} ${path}`, operation);
      }
    }
    for (const [id, { address, messages }] of Object.entries(asyncapi.channels)) {
      if (address.startsWith("/")) continue;
      const security = asyncapi.operations[id].security?.map(({ $ref }) => ({ [$ref.split("/").pop()]: [] }));
      this.streams.set(address, { messages: Object.keys(messages), security: security ?? [{}] });
    }
    /** The names of all that the hub can send. */
    this.messages = new Set([...this.#sentOnSockets(), ...[...this.streams.values()].flatMap((it) => it.messages)]);
    // It comes only with a ping, after 20 quiet seconds.
    this.messages.delete("progress");
  }

  // Each of these returns what is wrong, if anything is.

  judgeRequest(route, { query = {}, body }) {
    const { parameters = [], requestBody } = this.routes.get(route);
    const stray = Object.keys(query).find((name) => !parameters.some((it) => it.in === "query" && it.name === name));
    if (stray) return `the parameter ${stray} is not described`;
    if (body === undefined) return requestBody?.required ? "a body is required" : undefined;
    if (!requestBody) return "no body is described";
    return requestBody.content["*/*"]
      ? undefined
      : this.#judge("openapi", requestBody.content["application/json"].schema, body);
  }

  judgeAnswer(route, { status, type, body }) {
    const { responses } = this.routes.get(route);
    const response = responses[status] ?? (status >= 400 && responses.default);
    if (!response) return `the status ${status} is not described`;
    const { content } = response.$ref ? this.#openapi.components.responses[response.$ref.split("/").pop()] : response;
    if (!content && !type) return undefined;
    const described = content?.[type] ?? content?.["*/*"];
    if (!described) return `${type} is not described`;
    return described.schema && this.#judge("openapi", described.schema, body);
  }

  /** A frame must be one that a socket carries. Its snapshot or data must also be one of its stream's. */
  judgeFrame(frame, address) {
    const fault = this.#match(this.#sentOnSockets(), frame);
    const hasContent = frame.type === "event" || "snapshot" in frame;
    return fault ?? (hasContent ? this.#match(this.streams.get(address).messages, frame) : undefined);
  }

  #sentOnSockets() {
    return this.#asyncapi.operations.ws_send.messages.map(({ $ref }) => $ref.split("/").pop());
  }

  #match(names, frame) {
    const faults = names.map((name) =>
      this.#judge("asyncapi", this.#asyncapi.components.messages[name].payload, frame),
    );
    const matching = names.filter((_, at) => !faults[at]);
    matching.forEach((name) => this.seen.add(name));
    if (matching.length === 1) return undefined;
    return `${JSON.stringify(frame)} fits ${matching.length} messages: ${names.map((name, at) => `${name}: ${faults[at]}`).join("; ")}`;
  }

  #judge(base, schema, value) {
    const key = base + JSON.stringify(schema);
    if (!this.#compiled.has(key)) this.#compiled.set(key, this.#ajv.compile(closed(schema, base)));
    const validate = this.#compiled.get(key);
    if (validate(value)) return undefined;
    return validate.errors.map((it) => `${it.instancePath} ${it.message} ${JSON.stringify(it.params)}`).join(", ");
  }
}
