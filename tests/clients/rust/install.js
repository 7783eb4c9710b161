// Packages the client and the protocol, and builds the driver from those packages as a program of its own.
//
// Compiling the dependencies again would take minutes. Cargo reuses those of `cargo test --workspace`, provided that
// the target directory, the versions, the profile and the features are all the same.

import { execFile } from "node:child_process";
import { copyFile, mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const REPOSITORY = fileURLToPath(new URL("../../..", import.meta.url));
const PACKAGES = ["tidewire-protocol", "tidewire-client"];
const DRIVER = "tidewire-scenario-driver";

const run = (program, ...args) => promisify(execFile)(program, args, { cwd: REPOSITORY });
const cargo = (...args) => run("cargo", ...args, "--offline");

export async function install(directory) {
  const workspace = JSON.parse((await cargo("metadata", "--format-version=1", "--no-deps")).stdout);
  const { version } = workspace.packages.find(({ name }) => name === "tidewire-client");

  const flags = ["--no-verify", "--allow-dirty", "--exclude-lockfile", `--target-dir=${directory}`];
  await cargo("package", ...flags, ...PACKAGES.map((name) => `--package=${name}`));
  // Without -m every file has one old date, and Cargo would take an earlier build of it for current.
  for (const name of PACKAGES) {
    await run("tar", "-xmf", `${directory}/package/${name}-${version}.crate`, "-C", directory);
  }

  await mkdir(join(directory, "features"));
  await writeFile(join(directory, "features/lib.rs"), "");
  await writeFile(join(directory, "features/Cargo.toml"), featuresManifest(workspace.packages));
  await writeFile(join(directory, "Cargo.toml"), driverManifest(version) + (await devProfile()));
  await copyFile(join(REPOSITORY, "Cargo.lock"), join(directory, "Cargo.lock"));

  const where = [`--manifest-path=${directory}/Cargo.toml`, `--target-dir=${workspace.target_directory}`];
  await cargo("build", "--workspace", `--bin=${DRIVER}`, ...where);
  await copyFile(join(workspace.target_directory, "debug", DRIVER), join(directory, DRIVER));
  return [join(directory, DRIVER)];
}

const driverManifest = (version) => `
workspace.members = ["features"]
package = { name = "${DRIVER}", edition = "2024" }
bin = [{ name = "${DRIVER}", path = "tidewire-client-${version}/examples/scenario_driver.rs" }]
dependencies = { tidewire-client = "${version}", serde = "1", serde_json = "1", tokio = "1" }

[patch.crates-io]
${PACKAGES.map((name) => `${name}.path = "${name}-${version}"`).join("\n")}
`;

/** A crate that is never built. It asks for every feature that a member of the workspace asks for. */
function featuresManifest(members) {
  const tables = new Map();
  for (const dependency of members.flatMap(({ dependencies }) => dependencies).filter(({ path }) => !path)) {
    const { name, kind, target } = dependency;
    const header = `${target ? `target.'${target}'.` : ""}${kind === "build" ? "build-" : ""}dependencies.${name}`;
    tables.set(header, [...(tables.get(header) ?? []), dependency]);
  }
  const head = `package = { name = "features", edition = "2024" }\nlib.path = "lib.rs"\n`;
  return head + [...tables].map(dependencyTable).join("");
}

const dependencyTable = ([header, uses]) => `
[${header}]
version = "${uses[0].req}"
default-features = ${uses.some((use) => use.uses_default_features)}
features = ${JSON.stringify(uses.flatMap((use) => use.features))}
`;

async function devProfile() {
  const manifest = await readFile(join(REPOSITORY, "Cargo.toml"), "utf8");
  const tables = manifest.split(/^(?=\[)/m);
  return tables.filter((table) => table.startsWith("[profile.dev")).join("");
}
