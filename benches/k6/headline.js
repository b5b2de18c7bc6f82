// The four headline rules on every route: 40 requests, one step after another, in bursts of six.

import { check } from "k6";
import http from "k6/http";

import { base, params, person, post, race, replay, strict } from "./api.js";

export const options = strict;

const quote = () => post("/payout/quotes", { fromCurrency: "USD", toCurrency: "BRL", amount: 1.37 }).json("quotes.0.id");

/** @param {string} path */
function deleteTwice(path) {
  const answers = [http.del(base + path, null, params), http.del(base + path, null, params)];
  check(answers, { inactive: () => answers.every((answer) => answer.json("isActive") === false) });
}

export default function () {
  const [senderId, recipientId] = ["senders", "beneficiaries", "people"].map((route) => {
    race(`/v2/${route}`, person(), 6);
    return replay(`/v2/${route}`, person(), 201);
  });
  const numbers = { routingNumber: "011000015", accountNumber: "4400112233", accountType: "CHECKING" };
  const fundingAccountId = post(`/payout/participants/${senderId}/fundingAccounts`, {
    asset: "USD",
    paymentMethod: { type: "ACH", countryCode: "US", bankCode: "US_ACH", ...numbers },
  }).json("id");
  const recipientAccountId = post(`/payout/participants/${recipientId}/recipientAccounts/gateway`, {
    asset: "BRL",
    payoutMethod: { type: "BANK_DEPOSIT", countryCode: "BR", bankCode: "001", ...numbers },
  }).json("id");

  const [first, second] = [quote(), quote()];
  check(second, { fresh: () => first !== second });
  const parties = { senderId, recipientId, fundingAccountId, recipientAccountId, deviceData: { fingerprint: "f", visitor: "v" } };
  const [once, atOnce] = [first, second].map((quoteId) => ({ externalId: crypto.randomUUID(), quoteId, ...parties }));
  replay("/fx/transactions", once, 202);
  race("/fx/transactions", atOnce, 6);

  deleteTwice(`/payout/participants/${senderId}/fundingAccounts/${fundingAccountId}`);
  deleteTwice(`/payout/recipientAccounts/${recipientAccountId}`);
}
