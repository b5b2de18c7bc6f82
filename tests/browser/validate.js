// validate.js SCHEMA FILE...: checks JSON files with a validator that shares no code with the schema's maker.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import Ajv from "ajv/dist/2020.js";

const [schema, ...files] = process.argv.slice(2);
const read = (file) => JSON.parse(readFileSync(file, "utf8"));
const isValid = new Ajv({ strict: false, validateFormats: false }).compile(read(schema));
for (const file of files) assert.ok(isValid(read(file)), `${file}: ${JSON.stringify(isValid.errors)}`);
console.log(`${files.length} files match ${schema}`);
