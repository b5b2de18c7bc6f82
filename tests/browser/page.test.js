// report.html in a real browser. RETRYSAFE names the binary and CHROMIUM the browser.
// With SCREENSHOTS set to a folder, pictures of the page are left there.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, test } from "node:test";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { chromium } from "playwright-core";

const FAULT = "transaction-race-loser-pays";
const FAILED = "remittances::transaction::race";

const folder = mkdtempSync(join(tmpdir(), "retrysafe-page-"));
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim(),
});
afterEach(() => Promise.all(browser.contexts().map((context) => context.close())));
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

function retrysafe(out, ...args) {
  const env = { PATH: process.env.PATH };
  const ran = spawnSync(process.env.RETRYSAFE, [...args, "--quiet", "--out", out], { cwd: folder, env });
  assert.equal(ran.status, 1, `${ran.error ?? ""}${ran.stdout}${ran.stderr}`);
  return out;
}

const run = retrysafe("run", "demo", "--fault", FAULT, "--settle", "200ms", "--watch", "1s");
const crash = retrysafe("crash", "demo", "--backend", "new-provider-key", "crash");
const stored = () => JSON.parse(readFileSync(join(folder, run, "report.json"), "utf8"));

function rendered(name, report) {
  writeFileSync(join(folder, `${name}.json`), JSON.stringify(report));
  return retrysafe(name, "report", `${name}.json`);
}

async function open(out, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1200, height: 900 }, ...options });
  const events = [];
  page.on("request", (request) => events.push(request.url()));
  page.on("dialog", (dialog) => events.push(dialog.message()) && dialog.dismiss());
  page.on("console", (message) => events.push(message.text()));
  const url = pathToFileURL(join(folder, out, "report.html")).href;
  await page.goto(url);
  assert.deepEqual(events, [url], "the page loads nothing else, and raises nothing");
  return page;
}

const caseNamed = (page, name) => page.locator(".case", { has: page.locator(`summary code:text-is("${name}")`) });

async function picture(page, name, options = {}) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, name), ...options });
}

test("the verdict comes first, and the grid has every clause", async () => {
  const page = await open(run);
  assert.match(await page.locator("h1").innerText(), /^FAILED/);
  assert.ok((await page.locator("h1").boundingBox()).y < 120);
  assert.match(await page.locator("header .worst").innerText(), /^Paid .*: [\d.]+ USD/);
  const clauses = await page.locator("#grid tbody th code").allInnerTexts();
  assert.equal(clauses[0], "transaction.one-payout");
  assert.deepEqual(clauses.sort(), Object.keys(stored().clauses).sort());
  assert.ok((await page.locator("#grid a.fail").count()) > 0);
});

test("a failed race shows its counts, a drawn burst and its requests", async () => {
  const page = await open(run);
  await page.locator(".cause").getByRole("link", { name: FAILED, exact: true }).click();
  const failed = caseNamed(page, FAILED);
  assert.match(await failed.locator(".counts").innerText(), /money paid/);
  const bars = await failed.locator(".timeline").first().locator("rect").all();
  assert.ok(bars.length >= 2);
  for (const bar of bars) assert.ok((await bar.boundingBox()).width > 1);
  await picture(page, "case.png");
  await failed.locator(".finding a").first().click();
  assert.match(await failed.locator(".exchange[open] pre").first().innerText(), /\[secret:api_key\]/);
});

test("a cut is drawn, and a replay is compared with the first answer", async () => {
  const page = await open(run);
  assert.ok((await page.locator(".timeline tr.lost rect").count()) > 0);
  const replay = caseNamed(page, "remittances::sender::replay");
  await replay.locator("summary").first().click();
  assert.match(await replay.innerText(), /The statuses, 201 and 200, are correct/);
  assert.equal(await replay.locator(".difference td", { hasText: /^status$/ }).count(), 0);
});

test("the page lists the id of every record that was left on a real server", async () => {
  const report = stored();
  report.run.targets = ["http://127.0.0.1:9"];
  const page = await open(rendered("real", report));
  const lists = page.locator("details", { has: page.locator("summary", { hasText: "Left behind" }) });
  const listed = (await lists.locator("pre").allTextContents()).flatMap((ids) => ids.split("\n"));
  const left = stored().created.filter((it) => !it.cleaned);
  assert.ok(left.length > 0);
  assert.deepEqual(listed.sort(), left.map((it) => it.id).sort());
});

test("the filter and the cases work by keyboard", async () => {
  const page = await open(run);
  const shown = () => page.locator(".case:visible").count();
  const cases = stored().cases;
  assert.equal(await shown(), cases.length);
  await page.locator("#grid a").last().focus();
  await page.keyboard.press("Tab");
  await page.keyboard.press("ArrowRight");
  assert.equal(await shown(), cases.filter((it) => it.verdict === "fail").length);
  await page.keyboard.press("Tab");
  const isOpen = () => page.locator(".case").first().evaluate((it) => it.open);
  const before = await isOpen();
  await page.keyboard.press("Enter");
  assert.equal(await isOpen(), !before);
});

for (const [colorScheme, background] of [["light", "rgb(255, 255, 255)"], ["dark", "rgb(18, 21, 26)"]]) {
  test(`the ${colorScheme} page meets WCAG AA`, async () => {
    const page = await open(run, { colorScheme });
    assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), background);
    await picture(page, `${colorScheme}.png`);
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate(() => window.axe.run({ runOnly: ["wcag2a", "wcag2aa"] }));
    assert.deepEqual(violations.map((it) => `${it.id}: ${it.nodes[0].html}`), []);
  });
}

test("print is dark on light and shows failures that are closed on screen", async () => {
  const page = await open(run, { colorScheme: "dark" });
  await page.locator(".case[open]").evaluateAll((cases) => cases.forEach((it) => (it.open = false)));
  await page.emulateMedia({ media: "print" });
  assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), "rgb(255, 255, 255)");
  assert.ok(await caseNamed(page, FAILED).locator(".finding").first().evaluate((it) => it.checkVisibility()));
  if (process.env.SCREENSHOTS) await page.pdf({ path: join(process.env.SCREENSHOTS, "print.pdf") });
});

for (const [name, out] of [["race", run], ["crash", crash]]) {
  test(`on a phone, nothing in the report of a ${name} overflows sideways`, async () => {
    const page = await open(out, { viewport: { width: 390, height: 844 } });
    const headline = await page.locator("header .worst").boundingBox();
    assert.ok(headline.y + headline.height < 844, "the headline is on the first screen");
    await picture(page, `phone-${name}.png`, { fullPage: true });
    await page.locator("details").evaluateAll((all) => all.forEach((it) => (it.open = true)));
    const overflowing = await page.evaluate(() =>
      [...document.querySelectorAll("html, body *")]
        .filter((it) => it.getBoundingClientRect().right > 390.5 || (it.clientWidth && it.scrollWidth > it.clientWidth + 1))
        .map((it) => it.outerHTML.slice(0, 80)),
    );
    assert.deepEqual(overflowing.slice(0, 5), []);
  });
}

test("a server's text stays text", async () => {
  const hostile = `</pre></style><img src="x" onerror="alert(1)"><script>alert(2)</script>`;
  const report = stored();
  const failed = report.cases.find((it) => it.name === FAILED);
  for (const breach of failed.breaches) breach.actual = breach.likely = breach.fix = hostile;
  for (const exchange of failed.history.exchanges) exchange.outcome.body = hostile;
  const page = await open(rendered("hostile", report));
  assert.equal(await page.locator("img, script").count(), 0);
  assert.ok((await page.locator(".cause .prose").allInnerTexts()).includes(hostile));
});

test("a report of 10,000 cases lists them all, and can be filtered", async () => {
  const report = stored();
  const [failed, passed] = [FAILED, "remittances::quote::fresh"].map((name) => report.cases.find((it) => it.name === name));
  report.cases = Array.from({ length: 10_000 }, (_, place) => ({
    ...(place % 500 ? passed : failed),
    name: `remittances::r${place % 500}::rule${place}`,
    resource: `r${place % 500}`,
  }));
  const page = await open(rendered("large", report));
  assert.equal(await page.locator(".case").count(), 10_000);
  await page.locator('[value="fail"]').check();
  assert.equal(await page.evaluate(() => [...document.querySelectorAll(".case")].filter((it) => it.offsetParent).length), 20);
});
