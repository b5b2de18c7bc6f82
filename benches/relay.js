// A network with jitter: `node relay.js PORT` passes each chunk on to that loopback port after 10 to 20 ms, in order.
// It prints its own port.

import net from "node:net";
import { setTimeout } from "node:timers/promises";

/**
 * @param {net.Socket} from
 * @param {net.Socket} to
 */
function delay(from, to) {
  /** @type {Promise<unknown>} */
  let queue = Promise.resolve();
  /** @param {() => unknown} act */
  const later = (act) => (queue = Promise.all([queue, setTimeout(10 + Math.random() * 10)]).then(act));
  from.on("data", (chunk) => later(() => to.write(chunk)));
  from.on("end", () => later(() => to.end()));
  from.on("error", () => to.destroy());
}

const relay = net.createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
  const server = net.connect({ host: "127.0.0.1", port: Number(process.argv[2]), noDelay: true, allowHalfOpen: true });
  delay(client, server);
  delay(server, client);
});
relay.listen(0, "127.0.0.1", () => console.log(/** @type {net.AddressInfo} */ (relay.address()).port));
