// What the k6 scripts share: the same requests that retrysafe sends, and checks that fail the run.

import { check } from "k6";
import http from "k6/http";

export const base = `${__ENV.RETRYSAFE_BASE_URL}/organizations/${__ENV.RETRYSAFE_TENANT}`;

export const params = {
  headers: {
    accept: "application/json",
    "content-type": "application/json",
    "x-api-key": __ENV.RETRYSAFE_API_KEY,
    "x-agent-id": __ENV.RETRYSAFE_AGENT_ID,
    "x-agent-api-key": __ENV.RETRYSAFE_AGENT_API_KEY,
  },
};

// The benchmark's own certificate is self-signed.
export const strict = { thresholds: { checks: ["rate==1"] }, insecureSkipTLSVerify: true };

export function person() {
  const externalId = crypto.randomUUID();
  return {
    externalId,
    firstName: "Nora",
    lastName: `Whitfield ${externalId.slice(0, 13).replace(/[^a-f]/g, "x")}`,
    email: `nora.${externalId.slice(0, 13)}@example.com`,
    phoneNumber: "+15625550142",
    birthDate: "1987-04-09",
    gender: "Female",
    occupation: "Accountant",
    address: { countryCode: "US", stateCode: "CA", city: "LAKEWOOD", line1: "4429 CANDLEWOOD ST", zipcode: "90712" },
  };
}

/**
 * @param {string} path
 * @param {object} body
 */
export function post(path, body) {
  return http.post(base + path, JSON.stringify(body), params);
}

/**
 * Returns the record's id.
 * @param {string} path
 * @param {object} body
 * @param {number} created
 */
export function replay(path, body, created) {
  const [first, again] = [post(path, body), post(path, body)];
  const id = first.json("id");
  check(again, { replayed: () => first.status === created && again.status === 200 && again.json("id") === id });
  return id;
}

/**
 * @param {string} path
 * @param {object} body
 * @param {number} width
 */
export function race(path, body, width) {
  const answers = http.batch(Array(width).fill({ method: "POST", url: base + path, body: JSON.stringify(body), params }));
  check(answers, { collapsed: () => new Set(answers.map((answer) => answer.json("id"))).size === 1 });
}
