// What one outline has lost against an earlier one.
//
// Shapes are compared and not names, so a type may be renamed or written out in place. A union or an enum is taken
// apart into its cases, and each earlier case must live on in one of the later ones.

/** Each with the value that means no limit. */
const LOWER_LIMITS = { minimum: -Infinity, exclusiveMinimum: -Infinity, minLength: 0, minItems: 0 };
const UPPER_LIMITS = ["maximum", "exclusiveMaximum", "maxLength", "maxItems"];

/** Returns a sentence for each loss. */
export function losses(before, after) {
  const [requests, answers] = [new Requests(before.types, after.types), new Answers(before.types, after.types)];
  return Object.entries(before.entries).flatMap(([name, old]) => {
    const now = after.entries[name];
    if (!now) return [`${name} is gone`];
    const [oldRequest, request] = [old, now].map(({ takes, needs }) => ({ properties: takes, required: needs }));
    const faults = [
      ...requests.compare(oldRequest, request),
      ...answers.compare({ properties: old.gives }, { properties: now.gives }),
    ];
    return [...new Set(faults)].map((fault) => name + fault);
  });
}

/** The schemas, free of unions and references, of which a value fits one. Each has one `type` at most. */
function cases(schema, types) {
  if (typeof schema === "boolean") return schema ? [{}] : [];
  if (typeof schema === "string") {
    return cases(schema.startsWith("#") ? types[schema.slice(1)] : { type: schema.split("|") }, types);
  }
  if (schema.fields) {
    const properties = Object.entries(schema.fields).map(([name, it]) => [name.replace(/\?$/, ""), it]);
    const required = Object.keys(schema.fields).filter((name) => !name.endsWith("?"));
    return [{ type: "object", properties: Object.fromEntries(properties), required }];
  }
  const { $ref, allOf = [], anyOf, oneOf, type, enum: values, ...rest } = schema;
  const demands = [
    type && [type].flat().map((each) => ({ type: each })),
    values?.map((value) => ({ const: value, type: value === null ? "null" : typeof value })),
    $ref && cases(types[$ref], types),
    ...allOf.map((each) => cases(each, types)),
    ...[anyOf, oneOf].map((union) => union?.flatMap((each) => cases(each, types))),
  ];
  return demands.filter(Boolean).reduce((all, more) => all.flatMap((a) => more.flatMap((b) => both(a, b))), [rest]);
}

/** The one case that fits `a` and `b`, if there is one. */
function both(a, b) {
  if (!isWithin(a.type, b.type) && !isWithin(b.type, a.type)) return [];
  const properties = { ...a.properties };
  for (const [name, schema] of Object.entries(b.properties ?? {})) {
    properties[name] = Object.hasOwn(properties, name) ? { allOf: [properties[name], schema] } : schema;
  }
  return [{ ...a, ...b, properties, required: [...(a.required ?? []), ...(b.required ?? [])] }];
}

const isWithin = (type, wider) => !wider || type === wider || (type === "integer" && wider === "number");
const describe = (it) => ("const" in it ? JSON.stringify(it.const) : (it.type ?? "anything"));
const within = (part, faults) => faults.map((fault) => ` > ${part}${fault}`);

/** The walk that both directions share. A subclass says which cases correspond, and what else may not change. */
class Comparison {
  #known = new Map();

  constructor(oldTypes, types) {
    Object.assign(this, { oldTypes, types });
  }

  compare(oldSchema = true, schema = true) {
    const key = JSON.stringify([oldSchema, schema]);
    if (!this.#known.has(key)) {
      // Ends the descent into a type that holds itself.
      this.#known.set(key, []);
      this.#known.set(key, this.compareCases(cases(oldSchema, this.oldTypes), cases(schema, this.types)));
    }
    return this.#known.get(key);
  }

  /** A case that has no whole heir is judged by its nearest. */
  compareCases(oldCases, newCases) {
    return oldCases.flatMap((old) => {
      const heirs = newCases.filter((now) => this.isHeir(old, now));
      const faults = heirs.map((now) => [...this.#compareParts(old, now), ...this.compareRules(old, now)]);
      return faults.toSorted((a, b) => a.length - b.length)[0] ?? [` has lost ${describe(old)}`];
    });
  }

  #compareParts(old, now) {
    const fields = Object.entries(old.properties ?? {}).flatMap(([name, schema]) => {
      const isKept = Object.hasOwn(now.properties ?? {}, name);
      return within(name, isKept ? this.compare(schema, now.properties[name]) : [" is gone"]);
    });
    const contents = ["items", "additionalProperties"].filter((keyword) => keyword in old || keyword in now);
    return [...fields, ...contents.flatMap((keyword) => within(keyword, this.compare(old[keyword], now[keyword])))];
  }
}

const lacking = (wanted = [], there = []) => wanted.filter((name) => !there.includes(name));

/** All that could be sent must still be taken. */
class Requests extends Comparison {
  isHeir(old, now) {
    return isWithin(old.type, now.type) && (!("const" in now) || old.const === now.const);
  }

  compareRules(old, now) {
    const tighter = [
      ...Object.keys(LOWER_LIMITS).filter((limit) => now[limit] > (old[limit] ?? LOWER_LIMITS[limit])),
      ...UPPER_LIMITS.filter((limit) => now[limit] < (old[limit] ?? Infinity)),
      ...["pattern", "uniqueItems"].filter((limit) => now[limit] && now[limit] !== old[limit]),
    ];
    return [
      ...lacking(now.required, old.required).map((name) => ` > ${name} is now required`),
      ...tighter.map((limit) => ` has a tighter ${limit}`),
    ];
  }
}

/** All that could be read must still be there, and of the same type. A null may stop coming. */
class Answers extends Comparison {
  compareCases(oldCases, newCases) {
    if (oldCases.length === 0) return [];
    const strange = newCases.filter((now) => !oldCases.some((old) => isWithin(now.type, old.type)));
    const wanted = oldCases.filter(({ type }) => type !== "null");
    return [...super.compareCases(wanted, newCases), ...strange.map((now) => ` may now be ${describe(now)}`)];
  }

  isHeir(old, now) {
    return isWithin(now.type, old.type) && (!("const" in old) || old.const === now.const);
  }

  compareRules(old, now) {
    const optional = lacking(old.required, now.required).filter((name) => Object.hasOwn(now.properties ?? {}, name));
    return optional.map((name) => ` > ${name} may now be absent`);
  }
}
