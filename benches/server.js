// A server for one keyed route, written without the sandbox's code: `node server.js WINDOW_MS [CERT KEY]`.
// It looks a key up, waits out the window, and only then stores it. With a window of 0 it keeps the contract.
// It prints its port. GET /apart answers how far apart each key's first two requests arrived, and forgets them.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import { setImmediate } from "node:timers/promises";

const [windowText, cert, key] = process.argv.slice(2);
const windowMs = Number(windowText);

/** @type {Map<string, { arrivals: number[], person?: string }>} */
const keys = new Map();

/**
 * @param {string} text
 * @returns {Promise<[number, string]>}
 */
async function create(text) {
  const arrived = performance.now();
  const body = JSON.parse(text);
  const entry = keys.get(body.externalId) ?? { arrivals: [] };
  keys.set(body.externalId, entry);
  entry.arrivals.push(arrived);
  if (entry.person) return [200, entry.person];
  // Timers are too coarse for a window under a millisecond.
  while (windowMs > 0 && performance.now() - arrived < windowMs) await setImmediate();
  entry.person = JSON.stringify({ id: randomUUID(), ...body, updatedAt: new Date().toISOString() });
  return [201, entry.person];
}

/** @returns {[number, string]} */
function apart() {
  const gaps = [...keys.values()].map(({ arrivals }) => arrivals[1] - arrivals[0]).filter(Number.isFinite);
  keys.clear();
  return [200, JSON.stringify(gaps)];
}

/**
 * @param {http.IncomingMessage | http2.Http2ServerRequest} request
 * @param {{ writeHead(status: number, headers: Record<string, string>): unknown, end(body: string): unknown }} response
 */
function handle(request, response) {
  let text = "";
  request.setEncoding("utf8");
  request.on("data", (chunk) => (text += chunk));
  request.on("end", async () => {
    const [status, body] = request.method === "GET" ? apart() : await create(text);
    response.writeHead(status, { "content-type": "application/json" });
    response.end(body);
  });
}

const server = cert
  ? http2.createSecureServer({ cert: readFileSync(cert), key: readFileSync(key), allowHTTP1: true }, handle)
  : http.createServer(handle);
server.listen(0, "127.0.0.1", () => console.log(/** @type {import("node:net").AddressInfo} */ (server.address()).port));
