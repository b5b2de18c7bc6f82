// Create and replay, as remittances::sender::replay does.

import { person, replay, strict } from "./api.js";

export const options = strict;

export default function () {
  replay("/v2/senders", person(), 201);
}
