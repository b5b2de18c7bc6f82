// A correct payments endpoint with a header key, a paged list and a count.
// Usage: node payments.js LATENCY_MS OLD_ROWS. It prints its port.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const PAGE = 100;
const [latency = 0, oldRows = 0] = process.argv.slice(2).map(Number);
/** Newest first. @type {{ id: string, amount: unknown }[]} */
const rows = Array.from({ length: oldRows }, (_, amount) => ({ id: randomUUID(), amount }));
/** @type {Map<string, (typeof rows)[number]>} */
const byKey = new Map();

/** @param {import("node:http").IncomingMessage} request @returns {Promise<[number, unknown]>} */
async function answer(request) {
  const url = new URL(request.url ?? "", "http://bench");
  if (url.pathname === "/count") return [200, rows.length];
  if (request.method === "GET") {
    const start = rows.findIndex((row) => row.id === url.searchParams.get("starting_after")) + 1;
    return [200, { data: rows.slice(start, start + PAGE), has_more: start + PAGE < rows.length }];
  }
  const { amount } = /** @type {{ amount?: unknown }} */ (await json(request));
  const key = request.headers["idempotency-key"]?.toString();
  if (!key || amount === undefined) return [400, { error: "a key and an amount are required" }];
  const known = byKey.get(key);
  if (known) return known.amount === amount ? [201, known] : [422, { error: "another payload" }];
  const row = { id: randomUUID(), amount };
  byKey.set(key, row);
  rows.unshift(row);
  return [201, row];
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).catch(() => /** @type {const} */ ([400, { error: "not JSON" }]));
  if (latency) await sleep(latency);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
});
server.listen(0, "127.0.0.1", () => {
  console.log(/** @type {import("node:net").AddressInfo} */ (server.address()).port);
});
