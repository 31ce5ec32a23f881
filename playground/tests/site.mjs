// Serves a built playground on loopback, and opens it in headless Chromium. The tests and the benchmark share this.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join, resolve } from "node:path";

import { chromium } from "playwright-core";

export const REPOSITORY = resolve(import.meta.dirname, "../..");
/** GitHub Pages serves a project's site under a path, so the tests do too. */
const BASE_PATH = "/krm-expand/";
const MEDIA_TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };

export function setting(name) {
  if (!process.env[name]) {
    throw new Error(`set ${name}; see docs/development.md`);
  }
  return resolve(process.env[name]);
}

async function serve(folder) {
  const server = createServer(async (request, response) => {
    const name = new URL(request.url, "http://127.0.0.1").pathname.slice(BASE_PATH.length) || "index.html";
    try {
      const content = await readFile(join(folder, name));
      response.writeHead(200, { "content-type": MEDIA_TYPES[extname(name)] ?? "application/octet-stream" }).end(content);
    } catch {
      response.writeHead(404).end();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

export async function startSite(folder) {
  const server = await serve(folder);
  const url = `http://127.0.0.1:${server.address().port}${BASE_PATH}`;
  const browser = await chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    // No name resolves, so Chromium itself cannot reach any other host.
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"],
  });
  return {
    url,
    async open(link = url, options = {}) {
      const context = await browser.newContext({ viewport: { width: 1400, height: 900 }, ...options });
      // A debug build of the module starts slowly on a busy machine.
      context.setDefaultTimeout(90_000);
      const playground = new Playground(await context.newPage());
      await playground.page.goto(link);
      await playground.waitForResult();
      return playground;
    },
    async stop() {
      await browser.close();
      server.close();
    },
  };
}

/** One open page, with the steps that a visitor takes on it. */
class Playground {
  requests = [];
  errors = [];

  constructor(page) {
    this.page = page;
    page.context().on("request", (request) => this.requests.push(request.url()));
    page.on("pageerror", (error) => this.errors.push(error.message));
    page.on("console", (message) => message.type() === "error" && this.errors.push(message.text()));
  }

  async waitForResult() {
    await this.page.locator('#results[aria-busy="false"]').waitFor();
  }

  /** Waits for the result of the files as they are now, and returns what the page says of it. */
  async verdict() {
    await this.waitForResult();
    return this.page.textContent("#status");
  }

  editor(name) {
    return this.page.getByRole("textbox", { name, exact: true });
  }

  /** Waits until the element shows the text. An editor shows only the lines that are near its view. */
  async shows(selector, text) {
    await this.page.locator(selector, { hasText: text }).first().waitFor();
  }

  async examples() {
    return this.page.locator("#examples option").allTextContents();
  }

  async pick(example) {
    await this.page.selectOption("#open", example);
    await this.waitForResult();
  }

  /** Opens a link in this tab. Only the fragment changes, so the module is not loaded again. */
  async follow(link) {
    await this.page.goto(link);
    await this.waitForResult();
  }

  async nameFile(button, name) {
    await this.page.getByRole("button", { name: button }).click();
    await this.page.getByLabel("File name").fill(name);
    await this.page.keyboard.press("Enter");
  }

  async fileTabs() {
    return this.page.locator("#definition-tabs button").allTextContents();
  }

  async replaceText(name, text) {
    await this.editor(name).focus();
    await this.page.keyboard.press("ControlOrMeta+a");
    await this.page.keyboard.insertText(text);
  }

  /** Replaces the text as a paste does, which is much quicker for a large one. */
  async pasteInto(name, text) {
    await this.editor(name).focus();
    await this.page.keyboard.press("ControlOrMeta+a");
    await this.editor(name).evaluate((editor, pasted) => {
      const clipboardData = new DataTransfer();
      clipboardData.setData("text/plain", pasted);
      editor.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
    }, text);
  }

  /** Puts the cursor at the end of the first line that has the text. */
  async goToEndOf(name, text) {
    await this.editor(name).locator(".cm-line", { hasText: text }).first().click();
    await this.page.keyboard.press("End");
  }

  /** Unpacks the download in the folder, and returns the path of the kustomization. */
  async downloadTo(folder) {
    const [download] = await Promise.all([this.page.waitForEvent("download"), this.page.click("#download")]);
    execFileSync("python3", ["-m", "zipfile", "-e", await download.path(), folder]);
    return join(folder, "krm-expand-example");
  }
}
