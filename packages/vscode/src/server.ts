/** The client of `--server`, which speaks Microsoft.Testing.Platform's JSON-RPC. */

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import type * as vscode from "vscode";
import { createMessageConnection, type MessageConnection } from "vscode-jsonrpc/node";
import { Command, type Place } from "./command";

export const LOOPBACK = "127.0.0.1";

/** How long a cancelled run has for its teardowns before the server is killed. */
const GRACE_MILLISECONDS = 30_000;

export interface WantedNode {
  uid: string;
  "display-name": string;
  "node-type": "action" | "group";
}

export interface TestNode extends WantedNode {
  "execution-state"?: string;
  "location.file"?: string;
  "location.line-start": number;
  "location.line-end": number;
  "time.duration-ms"?: number;
  "error.message"?: string;
  "error.stacktrace"?: string;
  "assert.expected"?: string;
  "assert.actual"?: string;
  standardOutput?: string;
  standardError?: string;
  "fxhost.failed-at.file"?: string;
  "fxhost.failed-at.line": number;
}

export interface Change {
  node: TestNode;
  parent: string | null;
}

export interface RunParams {
  /** With none, everything runs. */
  tests: WantedNode[] | undefined;
  "fxhost.debug": boolean;
}

export interface RunListener {
  changed(changes: Change[]): void;
  wrote(text: string): void;
  awaitingDebugger(port: number): void;
}

export class Server {
  isAlive = true;
  private readonly connection: Promise<MessageConnection>;
  /** Resolves if the process ends with every request answered, and else rejects with the reason. */
  private readonly ended: Promise<void>;
  private readonly killer = new AbortController();
  private readonly listeners = new Map<string, RunListener>();

  constructor(place: Place) {
    const door = createServer({ noDelay: true }).listen(0, LOOPBACK);
    this.ended = once(door, "listening")
      .then(async () => {
        const { port } = door.address() as AddressInfo;
        const args = ["--server", "--client-host", LOOPBACK, "--client-port", `${port}`];
        await new Command(place, args, this.killer.signal).ended(0);
      })
      .finally(() => {
        this.isAlive = false;
        door.close();
      });
    this.connection = Promise.race([
      once(door, "connection").then(([socket]) => {
        door.close();
        return this.initialize(socket);
      }),
      this.ended.then(() => Promise.reject(new Error("fxhost ended before it connected."))),
    ]);
  }

  /** Run tests. It throws if the run is cancelled, or fails for a reason that no test carries. */
  async run(
    params: RunParams,
    listener: RunListener,
    token: vscode.CancellationToken,
  ): Promise<void> {
    const runId = randomUUID();
    let grace: NodeJS.Timeout | undefined;
    const cancelling = token.onCancellationRequested(() => {
      grace = setTimeout(() => this.killer.abort(), GRACE_MILLISECONDS);
    });
    this.listeners.set(runId, listener);
    try {
      const connection = await this.connection;
      const response = connection.sendRequest("testing/runTests", { runId, ...params }, token);
      await Promise.race([response, this.ended.then(() => response)]);
    } finally {
      this.listeners.delete(runId);
      cancelling.dispose();
      clearTimeout(grace);
    }
  }

  /** End the server once its runs have finished. */
  exit(): void {
    this.leave((connection) => connection.sendNotification("exit", {}));
  }

  /** End the server, cancelling its runs. */
  hangUp(): void {
    this.leave((connection) => connection.end());
  }

  private leave(farewell: (connection: MessageConnection) => unknown): void {
    this.isAlive = false;
    // It fails only when the server has gone already.
    this.connection.then(farewell).catch(() => {});
  }

  private async initialize(socket: Socket): Promise<MessageConnection> {
    const connection = createMessageConnection(socket, socket);
    connection.onNotification("testing/testUpdates/tests", ({ runId, changes }) => {
      this.listeners.get(runId)?.changed(changes ?? []);
    });
    connection.onNotification("client/log", ({ runId, message }) => {
      this.listeners.get(runId)?.wrote(message);
    });
    connection.onNotification("fxhost/awaitingDebugger", ({ runId, port }) => {
      this.listeners.get(runId)?.awaitingDebugger(port);
    });
    connection.listen();
    await connection.sendRequest("initialize", {
      processId: process.pid,
      clientInfo: { name: "fxhost for VS Code", version: "1.0.0" },
      capabilities: { testing: { debuggerProvider: false, isStateful: true } },
    });
    return connection;
  }
}
