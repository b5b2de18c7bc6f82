// Two creates with one key, as nearly together as k6 can send them.

import { person, race, strict } from "./api.js";

export const options = strict;

export default function () {
  race("/v2/senders", person(), 2);
}
