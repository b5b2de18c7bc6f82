// A client of the Remittances API that is safe to retry. Node.js 20 or later, with no dependencies.
//
// Check it, or your copy of it, with:  retrysafe certify --resumes -- node client.js

import { randomInt, randomUUID } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {Record<string, any>} Json */

/** @param {string} name */
function setting(name) {
  const value = process.env[`RETRYSAFE_${name}`];
  if (!value) throw new Error(`RETRYSAFE_${name} is not set`);
  return value;
}

const ROOT = `${setting("BASE_URL")}/organizations/${setting("TENANT")}`;
const HEADERS = {
  "x-api-key": setting("API_KEY"),
  "x-agent-id": setting("AGENT_ID"),
  "x-agent-api-key": setting("AGENT_API_KEY"),
  "content-type": "application/json",
  accept: "application/json",
};
// A retry is safe, so there is no need to wait long for an answer that may never come.
const TIMEOUT_MS = 5000;
// With the pause doubling from 200 ms, a gateway gets about six seconds to recover.
const ATTEMPTS = 6;
// 409 means that an earlier attempt is still running.
const RETRYABLE = new Set([408, 409, 429, 500, 502, 503, 504]);
// A level or an account that is not ready within this many one-second polls needs a person's attention.
const POLLS = 20;
// Stands in for your database. Without it nothing is stored, and a crash could lead to a second payment.
const STATE_DIR = process.env.RETRYSAFE_STATE_DIR;

class NotFound extends Error {}

/**
 * Sends one request until it is answered. Every attempt has the same bytes, and so the same key.
 * @param {string} method
 * @param {string} path
 * @param {Json} [fields]
 * @returns {Promise<Json>}
 */
async function call(method, path, fields) {
  const body = fields && JSON.stringify(fields);
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const answer = await fetch(ROOT + path, { method, headers: HEADERS, body, signal, redirect: "manual" })
      .then(async (response) => ({ response, text: await response.text() }))
      .catch((error) => console.error(`${method} ${path}: ${error}`));
    let pause = randomInt(160, 240) * 2 ** attempt;
    if (answer) {
      const { response, text } = answer;
      // Any 2xx is success: 201 or 202 if the record is new, 200 if an earlier attempt made it.
      if (response.ok) return JSON.parse(text);
      const Refusal = response.status === 404 ? NotFound : Error;
      if (!RETRYABLE.has(response.status)) throw new Refusal(`${method} ${path}: ${response.status} ${text}`);
      pause = Math.max(pause, 1000 * Number(response.headers.get("retry-after")) || 0);
    }
    if (attempt + 1 < ATTEMPTS) await sleep(pause);
  }
  throw new Error(`${method} ${path}: outcome unknown; try later with the same externalId`);
}

/**
 * Returns the value that is stored under this name. If there is none, makes it and stores it first.
 * @param {string} name
 * @param {() => string | Promise<string>} make
 */
async function remember(name, make) {
  if (!STATE_DIR) return make();
  const file = join(STATE_DIR, name);
  if (!existsSync(file)) {
    // Renamed when it is whole, so that a crash cannot leave half a key.
    writeFileSync(`${file}.draft`, await make(), { flush: true });
    renameSync(`${file}.draft`, file);
  }
  return readFileSync(file, "utf8");
}

/**
 * Makes the record that we know by this name, unless an earlier start did, and returns its id.
 * The key is made once, outside the retries, and is stored before it is sent. So whenever this
 * program is killed or gives up, its next start sends the same key.
 * @param {string} name
 * @param {string} path
 * @param {Json} fields
 */
async function create(name, path, fields) {
  const externalId = await remember(`${name}.key`, randomUUID);
  return remember(`${name}.id`, async () => (await call("POST", path, { externalId, ...fields })).id);
}

/**
 * Polls a record until it can be used, and returns it. A read may trail a write, so 404 means "not yet".
 * @param {string} path
 * @param {(record: Json) => boolean} isReady
 */
async function waitUntil(path, isReady) {
  for (let poll = 0; poll < POLLS; poll++) {
    try {
      const record = await call("GET", path);
      if (isReady(record)) return record;
    } catch (error) {
      if (!(error instanceof NotFound)) throw error;
    }
    await sleep(1000);
  }
  throw new Error(`${path} did not become ready`);
}

async function makeSender() {
  const sender = await create("sender", "/v2/senders", {
    firstName: "Test",
    lastName: "Sender",
    email: `sender.${randomUUID().slice(-12)}@example.com`,
    phoneNumber: `+1${randomInt(201, 990)}55501${randomInt(10, 100)}`,
    birthDate: "1990-01-15",
    gender: "Other",
    occupation: "Engineer",
    address: { countryCode: "US", stateCode: "CA", city: "LAKEWOOD", line1: "4429 CANDLEWOOD ST", zipcode: "90712" },
  });
  await waitUntil(`/participants/${sender}/complianceLevels`, (levels) => {
    // The API has used both names.
    const current = levels.currentLevel ?? levels.currentComplianceLevel;
    return (current?.level ?? "LEVEL_0") !== "LEVEL_0";
  });
  return sender;
}

/** @param {string} sender */
async function makeFundingAccount(sender) {
  const account = await create("funding-account", `/payout/participants/${sender}/fundingAccounts`, {
    asset: "USD",
    paymentMethod: {
      type: "ACH",
      countryCode: "US",
      bankCode: "US_ACH",
      routingNumber: "011000015",
      accountNumber: "5550001234",
      accountType: "CHECKING",
    },
  });
  await waitUntil(`/payout/fundingAccounts/${account}`, ({ status }) => status.toLowerCase() === "verified");
  return account;
}

async function makeBeneficiary() {
  const recipientId = await create("beneficiary", "/v2/beneficiaries", {
    firstName: "Test",
    lastName: "Beneficiary",
    phoneNumber: `+55119${randomInt(10_000_000, 100_000_000)}`,
    address: { countryCode: "BR", stateCode: "SP", city: "Sao Paulo", line1: "Avenida Paulista 1000", zipcode: "01310100" },
    documents: [{ type: "cpf", document: "11144477735", countryCode: "BR" }],
  });
  const path = `/payout/participants/${recipientId}/recipientAccounts/gateway`;
  const recipientAccountId = await create("recipient-account", path, {
    asset: "BRL",
    payoutMethod: {
      type: "BANK_DEPOSIT",
      countryCode: "BR",
      bankCode: "001",
      routingNumber: "0001",
      accountNumber: "778899",
      accountType: "CHECKING",
    },
  });
  return { recipientId, recipientAccountId };
}

/**
 * Pays once, on a quote and a key that serve this transfer alone, and reads what became of it.
 * @param {string} name
 * @param {Record<string, string>} parties
 * @param {number} amount
 */
async function transfer(name, parties, amount) {
  const answer = await call("POST", "/payout/quotes", { fromCurrency: "USD", toCurrency: "BRL", amount });
  const quoteId = (answer.quotes?.[0] ?? answer).id;
  const device = {
    fingerprint: process.env.RETRYSAFE_FINGERPRINT ?? "example",
    visitor: process.env.RETRYSAFE_VISITOR ?? "example",
  };
  const id = await create(name, "/fx/transactions", { ...parties, quoteId, additionalData: device, deviceData: device });
  // Accepted is not paid. In production, keep reading until the status is final.
  const transaction = await waitUntil(`/fx/transactions/${id}`, () => true);
  console.log(id, transaction.payoutStatus);
}

const senderId = process.env.RETRYSAFE_SENDER_ID ?? (await makeSender());
const fundingAccountId = process.env.RETRYSAFE_FUNDING_ACCOUNT_ID ?? (await makeFundingAccount(senderId));
const parties = { senderId, fundingAccountId, ...(await makeBeneficiary()) };
for (let made = 0; made < Number(setting("TRANSFERS")); made++) {
  await transfer(`transfer-${made}`, parties, Number(process.env.RETRYSAFE_AMOUNT ?? 1));
}
