/**
 * A client for the lielearn service, in one file with no imports, for browsers and Node 26.
 *
 *     const server = new Server("http://127.0.0.1:8000", { token });
 *     const stream = await server.connect({ task: "ica", channels: 4, outputs: 4 });
 *     for await (const block of stream.pipe(blocks)) console.log(block);
 */

/** @typedef {Record<string, any>} Json */
/** @typedef {Float32Array | Float64Array | Int16Array | Int32Array | Uint8Array} Samples */
/**
 * @typedef {object} StreamOptions
 * @property {(event: Json) => void} [onEvent] Gets the server's messages, and `disconnected`.
 * @property {number} [retryFor] Seconds for which to mend a broken connection; 60 by default.
 * @property {AbortSignal} [signal] Closes the stream.
 */
/**
 * @typedef {object} Entry A message that may have to be sent again.
 * @property {number} start Its position.
 * @property {number} end The position after it.
 * @property {Uint8Array<ArrayBuffer> | string} message
 * @property {() => boolean} [answered] For a request, which is not repeated once it is.
 */

/** Each encoding's array type, and its bytes per value. Samples are interleaved. */
const ENCODINGS = /** @type {const} */ ({
  pcm_s16le: [Int16Array, 2],
  pcm_s24le: [Uint8Array, 3],
  pcm_s32le: [Int32Array, 4],
  pcm_f32le: [Float32Array, 4],
  pcm_f64le: [Float64Array, 8],
  complex64: [Float32Array, 8],
  complex128: [Float64Array, 16],
});
const MESSAGE_BYTES = 2 ** 17;
const WINDOW_BYTES = 2 ** 20; // of input that is unanswered, and of output that is unread
const KEPT_BYTES = 2 ** 26;
const SILENT_SECONDS = 10;
const FIRST_READY_SECONDS = 120; // a server's very first stream may have to compile
const PAGE = 1000;

/** A refusal by the server, or the client's own `unreachable` or `closed`. */
export class ServiceError extends Error {
  name = "ServiceError";

  /** @param {{code: string, message: string, retry?: boolean}} refusal */
  constructor({ code, message, retry = false }) {
    super(message);
    this.code = code;
    this.retry = retry;
  }
}

export class Server {
  /** @param {string | URL} url @param {{token?: string}} [options] */
  constructor(url, { token } = {}) {
    this.url = String(url).replace(/^ws/, "http").replace(/\/+$/, "");
    this.token = token;
  }

  /**
   * Open a stream. Settings make a session that is deleted with the stream; an id attaches to one.
   * @param {Json | string} target
   * @param {StreamOptions} [options]
   */
  async connect(target, options = {}) {
    const passing = typeof target !== "string";
    // The expiry tidies up after a client that dies.
    const id = passing ? (await this.createSession({ expires_in: 3600, ...target })).id : target;
    return new Stream(this, id, passing, options).opened();
  }

  /** @returns {Promise<Json[]>} All of your sessions, oldest first. */
  async sessions() {
    const all = [];
    for (;;) {
      const { sessions } = await this.request("GET", `sessions?limit=${PAGE}&offset=${all.length}`);
      all.push(...sessions);
      if (sessions.length < PAGE) return all;
    }
  }

  /** @param {Json} settings */
  createSession(settings) {
    return this.request("POST", "sessions", settings);
  }

  /** @param {string} id */
  async deleteSession(id) {
    await this.request("DELETE", `sessions/${encodeURIComponent(id)}`);
  }

  /** @param {string} id */
  streamUrl(id) {
    return `${this.url.replace(/^http/, "ws")}/v1/sessions/${encodeURIComponent(id)}/stream`;
  }

  /**
   * Any REST call under /v1/.
   * @param {string} method @param {string} path @param {Json} [body]
   * @returns {Promise<Json>}
   */
  async request(method, path, body) {
    /** @type {Record<string, string>} */
    const headers = body ? { "Content-Type": "application/json" } : {};
    if (this.token) {
      if (/[^ -~]/.test(this.token)) {
        throw new ServiceError({ code: "unauthorized", message: "a token is plain ASCII" });
      }
      headers.Authorization = `Bearer ${this.token}`;
    }
    let response, answer;
    try {
      response = await fetch(`${this.url}/v1/${path}`, {
        method,
        headers,
        body: body && JSON.stringify(body),
        keepalive: method === "DELETE", // so that it outlasts a page that is closing
        signal: AbortSignal.timeout(1000 * (body ? FIRST_READY_SECONDS : SILENT_SECONDS)),
      });
      answer = response.status === 204 ? {} : await response.json();
    } catch {
      throw unreachable(this.url);
    }
    if (response.ok) return answer;
    throw answer?.type === "error" ? new ServiceError(answer) : unreachable(this.url);
  }
}

/** A stream that outlasts its sockets: it reconnects, and resends from the last checkpoint. */
export class Stream {
  /** @type {Json} The settings applied. */
  settings = {};
  /** @type {Json | null} The server's last message, once the stream is finished. */
  summary = null;
  /** Samples by which the server's output is late. */
  latency = 0;
  outputChannels = 0;
  connected = false;

  #server;
  #options;
  #ledger = new Ledger();
  #closing = new AbortController();
  #ended;
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {unknown} */
  #failure;
  #finishing = false;
  #checkpointAsked = false;
  /** @type {ArrayBuffer[]} */
  #outputs = [];
  #unreadBytes = 0;
  /** @type {{answer?: Json}[]} */
  #requests = [];
  /** @type {(() => void)[]} */
  #waiters = [];

  /**
   * Use `Server.connect`.
   * @param {Server} server @param {string} session @param {boolean} passing
   * @param {StreamOptions} options
   */
  constructor(server, session, passing, options) {
    this.session = session;
    this.#server = server;
    this.#options = options;
    const close = () => this.#closing.abort(closed());
    options.signal?.addEventListener("abort", close);
    if (options.signal?.aborted) close();
    this.#ended = this.#keepConnected()
      .then(closed, (error) => error)
      .then(async (failure) => {
        options.signal?.removeEventListener("abort", close);
        // If the server is out of reach, the session expires by itself.
        if (passing) await server.deleteSession(session).catch(() => {});
        this.#failure = failure;
        this.#wake();
      });
  }

  /** How many samples have been sent and not yet answered. */
  get unanswered() {
    return Math.max(0, this.#ledger.sent - this.#ledger.received);
  }

  async opened() {
    await this.#until(() => this.outputChannels);
    return this;
  }

  /**
   * Send blocks, yield output that is aligned with them sample for sample, and finish the stream.
   * @param {Iterable<Samples> | AsyncIterable<Samples>} blocks
   * @returns {AsyncGenerator<Samples>}
   */
  async *pipe(blocks) {
    const feed = async () => {
      for await (const block of blocks) {
        await this.#until(() => this.#unreadBytes <= WINDOW_BYTES);
        await this.send(block);
      }
      this.#sendFinish();
    };
    feed().catch((error) => this.#closing.abort(error));
    let early = this.latency * this.#outputBytes;
    try {
      while (this.#outputs.length || !this.summary) {
        await this.#until(() => this.#outputs.length || this.summary);
        const bytes = this.#take();
        if (bytes.byteLength > early) yield this.#typed(early ? bytes.slice(early) : bytes);
        early = Math.max(0, early - bytes.byteLength);
      }
    } finally {
      await this.close();
    }
  }

  /**
   * Send samples and wait for as many, `latency` samples late.
   * @param {Samples} samples
   */
  async process(samples) {
    await this.send(samples);
    await this.#until(() => !this.unanswered);
    return this.#typed(this.#take());
  }

  /**
   * Send samples without waiting for their output, unless too much is unanswered already.
   * Await it before sending more, or reusing the array.
   * @param {Samples} samples
   */
  async send(samples) {
    const { encoding, channels } = this.settings;
    const [type] = format(encoding);
    const size = this.#ledger.sampleBytes;
    if (!(samples instanceof type) || samples.byteLength % size) {
      throw new TypeError(`${encoding} takes a ${type.name} of whole ${channels}-channel samples`);
    }
    const bytes = new Uint8Array(samples.buffer, samples.byteOffset, samples.byteLength);
    const step = size * Math.ceil(MESSAGE_BYTES / size);
    for (let start = 0; start < bytes.length; start += step) {
      this.#post(bytes.slice(start, start + step));
      await this.#until(() => this.unanswered * size <= WINDOW_BYTES);
    }
  }

  /** End the stream, and return the output not yet taken, with the last `latency` samples. */
  async finish() {
    this.#sendFinish();
    await this.#ended;
    await this.#until(() => this.summary);
    return this.#typed(this.#take());
  }

  /** Change settings, from the next block after what has been sent. @param {Json} settings */
  async update(settings) {
    await this.#ask({ type: "update", settings });
  }

  /** @returns {Promise<Json>} The learned matrices by name, as nested lists. */
  async model() {
    return (await this.#ask({ type: "model" })).matrices;
  }

  /** Forget all that was learned. */
  reset() {
    this.#post('{"type":"reset"}');
  }

  /** Say that capture dropped so many samples here. @param {number} samples */
  gap(samples) {
    this.#post(JSON.stringify({ type: "gap", samples }));
  }

  /** Hang up without waiting for the rest of the output. */
  async close() {
    this.#closing.abort(closed());
    await this.#ended;
  }

  get #outputBytes() {
    return this.outputChannels * format(this.settings.output_encoding)[1];
  }

  /** @param {ArrayBuffer} bytes @returns {Samples} */
  #typed(bytes) {
    return new (format(this.settings.output_encoding)[0])(bytes);
  }

  #take() {
    const bytes = new Uint8Array(this.#unreadBytes);
    let offset = 0;
    for (const output of this.#outputs.splice(0)) {
      bytes.set(new Uint8Array(output), offset);
      offset += output.byteLength;
    }
    this.#unreadBytes = 0;
    this.#wake();
    return bytes.buffer;
  }

  /** @param {Entry["message"]} message @param {Entry["answered"]} [answered] */
  #post(message, answered) {
    if (this.#failure || this.#finishing) throw this.#failure ?? closed();
    this.#ledger.add(message, answered);
    if (this.connected) this.#socket?.send(message);
  }

  #sendFinish() {
    if (this.#finishing) return;
    this.#post('{"type":"finish"}', () => false);
    this.#finishing = true;
    this.#acknowledge();
  }

  /** @param {Json} message */
  async #ask(message) {
    /** @type {{answer?: Json}} */
    const request = {};
    this.#post(JSON.stringify(message), () => Boolean(request.answer));
    this.#requests.push(request);
    await this.#until(() => request.answer);
    return /** @type {Json} */ (request.answer);
  }

  /** @param {() => unknown} condition */
  async #until(condition) {
    while (!condition()) {
      if (this.#failure) throw this.#failure;
      await new Promise((resolve) => this.#waiters.push(() => resolve(undefined)));
    }
  }

  #wake() {
    for (const waiter of this.#waiters.splice(0)) waiter();
  }

  async #keepConnected() {
    const { retryFor = 60, onEvent } = this.#options;
    let failingSince = 0;
    for (let pause = 50; ; pause = Math.min(2 * pause, 1000)) {
      const progress = this.#ledger.received;
      try {
        return await this.#attendOneSocket();
      } catch (error) {
        const wasConnected = this.connected;
        this.connected = false;
        // A client is only ever idle because its page or its machine was asleep.
        const passes = error instanceof ServiceError && (error.retry || error.code === "idle");
        if (!passes || !this.outputChannels) throw error;
        if (wasConnected) {
          failingSince = Date.now();
          onEvent?.({ type: "disconnected", code: error.code, message: error.message });
        }
        if (Date.now() - failingSince >= 1000 * retryFor) throw error;
      }
      if (this.#ledger.received > progress) pause = 50;
      await new Promise((resolve) => setTimeout(resolve, pause * (0.5 + Math.random() / 2)));
    }
  }

  /** Resolves after the summary. */
  async #attendOneSocket() {
    const server = this.#server;
    const { signal } = this.#closing;
    // A browser cannot give a websocket a header, and a URL ends up in logs.
    const protocols = ["lielearn.v1"];
    if (server.token) protocols.push(`ticket.${(await server.request("POST", "tickets")).ticket}`);
    signal.throwIfAborted();
    const socket = new WebSocket(
      `${server.streamUrl(this.session)}?ack=true&hello=true`,
      protocols,
    );
    socket.binaryType = "arraybuffer";
    this.#socket = socket;
    const over = new AbortController();
    const attached = { signal: over.signal };
    let timer;
    try {
      await new Promise((resolve, reject) => {
        const lost = () => reject(unreachable(server.url));
        const greet = () => socket.send('{"type":"keepalive"}');
        // Ticks, not the clock: a program that blocks its own loop has seen no silence.
        let ticksLeft = this.outputChannels ? SILENT_SECONDS : FIRST_READY_SECONDS;
        timer = setInterval(() => {
          if (ticksLeft-- <= 0) return lost();
          this.#acknowledge();
          if (this.connected) greet();
        }, 1000);
        /** @param {MessageEvent} event */
        const hear = ({ data }) => {
          ticksLeft = SILENT_SECONDS;
          try {
            if (typeof data === "string") this.#hearEvent(JSON.parse(data));
            else this.#hearOutput(data);
          } catch (error) {
            reject(error);
          }
          if (this.summary) resolve(undefined);
          this.#wake();
        };
        socket.addEventListener("open", greet, attached);
        socket.addEventListener("message", hear, attached);
        socket.addEventListener("error", lost, attached);
        socket.addEventListener("close", lost, attached);
        signal.addEventListener("abort", () => reject(signal.reason), attached);
      });
      this.connected = false;
    } finally {
      clearInterval(timer);
      over.abort();
      this.#acknowledge();
      socket.close();
    }
  }

  #acknowledge() {
    if (!this.connected || this.#socket?.readyState !== WebSocket.OPEN) return;
    this.#socket.send(`{"type":"ack","position":${this.#ledger.acknowledgement}}`);
  }

  /** @param {ArrayBuffer} bytes */
  #hearOutput(bytes) {
    const repeats = this.#ledger.arrived(bytes.byteLength / this.#outputBytes);
    const fresh = repeats ? bytes.slice(repeats * this.#outputBytes) : bytes;
    if (fresh.byteLength) this.#outputs.push(fresh);
    this.#unreadBytes += fresh.byteLength;
    if (this.#finishing) {
      if (!this.unanswered) this.#acknowledge();
    } else if (this.#ledger.bytes > KEPT_BYTES / 4 && !this.#checkpointAsked) {
      // A fast stream would outgrow its buffer between the server's own checkpoints.
      this.#checkpointAsked = true;
      this.#acknowledge();
      this.#socket?.send('{"type":"checkpoint"}');
    }
  }

  /** @param {Json} event */
  #hearEvent(event) {
    switch (event.type) {
      case "error":
        throw new ServiceError(/** @type {any} */ (event));
      case "keepalive":
        return;
      case "ready":
        this.#resume(event);
        break;
      case "checkpoint":
        this.#ledger.stored(event.position);
        this.#checkpointAsked = false;
        break;
      case "updated":
      case "model":
        this.settings = event.settings ?? this.settings;
        if (event.requested ?? true) Object.assign(this.#requests.shift() ?? {}, { answer: event });
        break;
      case "summary":
        this.summary = event;
    }
    this.#options.onEvent?.(event);
  }

  /** @param {Json} ready */
  #resume({ settings, latency, output_channels, position, priming }) {
    const first = !this.outputChannels;
    Object.assign(this, { settings, latency, outputChannels: output_channels, connected: true });
    this.#ledger.sampleBytes = settings.channels * format(settings.encoding)[1];
    const { exact, messages } = this.#ledger.resume(position, priming);
    for (const message of messages) this.#socket?.send(message);
    if (!exact && !first) {
      const message =
        "resumed from an older checkpoint: the output is whole, but learning was lost";
      this.#options.onEvent?.({ type: "warning", code: "learning_lost", message });
    }
  }
}

/** What has been sent, so that it can be sent again. Positions count from the client's first. */
class Ledger {
  sampleBytes = 1;
  sent = 0;
  received = 0; // passes `sent` by the latency, once the stream is finished
  bytes = 0;
  /** @type {Entry[]} */
  #entries = [];
  #origin = 0; // the server's position for the client's first sample
  #keptFrom = 0;
  #joinedAt = 0; // where this client took the session on
  #arriving = 0; // the position of the next output on this socket

  get acknowledgement() {
    return this.#origin + Math.min(this.#arriving, this.sent);
  }

  /** @param {Entry["message"]} message @param {Entry["answered"]} [answered] */
  add(message, answered) {
    const start = this.sent;
    const size = typeof message === "string" ? 0 : message.length;
    this.sent += size / this.sampleBytes;
    this.bytes += size;
    this.#entries.push({ start, end: this.sent, message, answered });
    while (this.bytes > KEPT_BYTES && this.#entries[0].end < this.received) this.#dropOldest();
  }

  /** Note some output, and return how many of its samples are repeats. @param {number} count */
  arrived(count) {
    const repeats = Math.min(count, this.received - this.#arriving);
    this.#arriving += count;
    this.received = Math.max(this.received, this.#arriving);
    return repeats;
  }

  /** The server has a checkpoint that resumes from here. @param {number} position */
  stored(position) {
    while (this.#entries[0]?.end < position - this.#origin) this.#dropOldest();
  }

  /**
   * What a new socket must be sent. If the input since the checkpoint is no longer here, the
   * output is still whole, but not exact: it comes from an older state of learning.
   * @param {number} position @param {number} priming
   */
  resume(position, priming) {
    const heard = Math.min(this.received, this.sent);
    let from = position - this.#origin;
    const exact =
      this.#keptFrom <= from &&
      from <= heard &&
      (from + priming <= heard || from === this.#joinedAt);
    if (!exact) {
      from = this.#joinedAt = Math.max(this.#keptFrom, heard - priming);
      this.#origin = position - from;
    }
    this.#arriving = from;
    // A command before the checkpoint is in it already.
    const commandsFrom = from === this.#joinedAt ? from : from + priming;
    const messages = [];
    for (const { start, end, message, answered } of this.#entries) {
      if (typeof message === "string") {
        if (answered ? !answered() : start >= commandsFrom) messages.push(message);
      } else if (end > from) {
        messages.push(message.subarray(Math.max(0, from - start) * this.sampleBytes));
      }
    }
    return { exact, messages };
  }

  #dropOldest() {
    const { start, end } = /** @type {Entry} */ (this.#entries.shift());
    this.bytes -= (end - start) * this.sampleBytes;
    this.#keptFrom = end;
  }
}

/** @param {keyof typeof ENCODINGS} encoding */
function format(encoding) {
  return ENCODINGS[encoding];
}

/** @param {string} url */
function unreachable(url) {
  return new ServiceError({ code: "unreachable", message: `cannot reach ${url}`, retry: true });
}

function closed() {
  return new ServiceError({ code: "closed", message: "the stream is closed" });
}
