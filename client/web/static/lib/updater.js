// A run that is out of date may go on for this long, so that a moving slider still gets answers.
const PATIENCE_MS = 250;

/**
 * Runs one job at a time, so an old answer can never arrive after a newer one. However many
 * requests come during a run, one more run follows it.
 */
export class Updater {
  /** @type {AbortController | null} */
  #running = null;
  #outOfDate = false;
  #work;
  #done;

  /**
   * @param {(signal: AbortSignal) => Promise<void>} work
   * @param {(error: Error | null) => void} done Gets the outcome of the newest run.
   */
  constructor(work, done) {
    this.#work = work;
    this.#done = done;
  }

  request() {
    const running = this.#running;
    if (!running) {
      this.#run();
    } else if (!this.#outOfDate) {
      this.#outOfDate = true;
      setTimeout(() => running.abort(), PATIENCE_MS);
    }
  }

  async #run() {
    let error;
    do {
      this.#outOfDate = false;
      this.#running = new AbortController();
      error = await this.#work(this.#running.signal).catch((/** @type {Error} */ cause) => cause);
      // One of several calls may have failed. The others are not needed now.
      this.#running.abort();
    } while (this.#outOfDate);
    this.#running = null;
    this.#done(error ?? null);
  }
}
