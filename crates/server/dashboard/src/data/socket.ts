const RETRY_MS = 1000;

interface Listener<Message> {
  /** `isFirst` is set for the first message of each connection. */
  message(message: Message, isFirst: boolean): void;
  lost?(): void;
}

/** A websocket of JSON that reconnects until it is closed. */
export function connect<Message>(path: string, listener: Listener<Message>) {
  let socket: WebSocket;
  let retry: number | undefined;
  const open = () => {
    let isFirst = true;
    socket = new WebSocket(location.origin.replace("http", "ws") + path);
    socket.onmessage = (event) => {
      listener.message(JSON.parse(event.data), isFirst);
      isFirst = false;
    };
    socket.onclose = () => {
      retry = setTimeout(open, RETRY_MS);
      listener.lost?.();
    };
  };
  open();
  return {
    send(message: unknown) {
      if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
    },
    close() {
      clearTimeout(retry);
      socket.onmessage = socket.onclose = null;
      socket.close();
    },
  };
}
