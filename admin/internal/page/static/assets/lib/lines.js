const newline = 10;

/** Reads lines of text from a stream, which may go on with bytes that are not text. */
export class LineReader {
  #reader;
  #unread = new Uint8Array();

  constructor(stream) {
    this.#reader = stream.getReader();
  }

  /** Returns the next line, and fails if the stream ends first. */
  async next() {
    const decoder = new TextDecoder();
    let line = "";
    while (!this.#unread.includes(newline)) {
      line += decoder.decode(this.#unread, { stream: true });
      const { value, done } = await this.#reader.read();
      if (done) throw new Error("the response ended early");
      this.#unread = value;
    }
    const end = this.#unread.indexOf(newline);
    line += decoder.decode(this.#unread.subarray(0, end));
    this.#unread = this.#unread.subarray(end + 1);
    return line;
  }

  /** Returns the bytes after the last line that was read, as a stream. */
  rest() {
    return new ReadableStream({
      start: (controller) => controller.enqueue(this.#unread),
      pull: async (controller) => {
        const { value, done } = await this.#reader.read();
        if (done) {
          controller.close();
        } else {
          controller.enqueue(value);
        }
      },
    });
  }
}
