// Keeps one worker, gives it only the newest request, and replaces it when it fails or runs away.
import type { FromWorker, Place, Request, Result, ToWorker } from "./protocol";

const TIME_LIMIT_SECONDS = 5;
/** A run that has been overtaken by an edit gets only this long, so that the fix for a runaway shows at once. */
const OUTDATED_LIMIT_MILLISECONDS = 1000;

export class Engine {
  private worker: Worker | null = null;
  private isReady = false;
  private waiting: Request | null = null;
  private running: { request: Request; startedAt: number; place: Place | null } | null = null;
  private timer = 0;

  constructor(
    private readonly module: WebAssembly.Module,
    private readonly onResult: (result: Result, request: Request) => void,
    private readonly onFailure: (message: string, place: Place | null) => void,
  ) {}

  submit(request: Request): void {
    this.waiting = request;
    if (this.running !== null) {
      this.stopAfter(OUTDATED_LIMIT_MILLISECONDS - (performance.now() - this.running.startedAt));
    }
    this.startNext();
  }

  private startNext(): void {
    if (this.waiting === null || this.running !== null) {
      return;
    }
    if (this.worker === null) {
      this.startWorker();
    } else if (this.isReady) {
      this.running = { request: this.waiting, startedAt: performance.now(), place: null };
      this.waiting = null;
      this.worker.postMessage({ request: this.running.request } satisfies ToWorker);
      this.stopAfter(TIME_LIMIT_SECONDS * 1000);
    }
  }

  private startWorker(): void {
    const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
    this.worker = worker;
    this.worker.onmessage = (event: MessageEvent<FromWorker>) => {
      // A worker that was stopped may have had messages on their way.
      if (worker === this.worker) {
        this.receive(event.data);
      }
    };
    this.worker.onerror = () => this.receive({ failure: "the worker could not be loaded" });
    this.worker.postMessage({ module: this.module } satisfies ToWorker);
  }

  private receive(message: FromWorker): void {
    if ("reached" in message) {
      if (this.running !== null) {
        this.running.place = message.reached;
      }
      return;
    }
    if ("failure" in message) {
      if (this.running === null) {
        this.waiting = null;
        this.stop(`The expansion cannot start: ${message.failure}`);
      } else {
        this.stop(`The expansion was stopped: ${message.failure}.`);
      }
      return;
    }
    const finished = this.running;
    this.isReady = true;
    this.running = null;
    clearTimeout(this.timer);
    // A result for text that has changed since would put its marks on the wrong lines.
    if ("result" in message && finished !== null && this.waiting === null) {
      this.onResult(message.result, finished.request);
    }
    this.startNext();
  }

  private stopAfter(milliseconds: number): void {
    clearTimeout(this.timer);
    const message = `The expansion was stopped after ${TIME_LIMIT_SECONDS} seconds. Look for a loop that does too much.`;
    this.timer = setTimeout(() => this.stop(message), milliseconds);
  }

  private stop(message: string): void {
    const place = this.running?.place ?? null;
    clearTimeout(this.timer);
    this.worker?.terminate();
    this.worker = null;
    this.isReady = false;
    this.running = null;
    if (this.waiting === null) {
      this.onFailure(message, place);
    }
    this.startNext();
  }
}
