import { defineConfig } from "@playwright/test";

export default defineConfig({
  // No test that passes waits for these.
  timeout: 120_000,
  expect: { timeout: 30_000 },
  forbidOnly: true,
  workers: 1,
  reporter: "list",
  use: {
    viewport: { width: 1400, height: 900 },
    actionTimeout: 30_000,
    // A turning icon keeps a browser without a graphics card busy.
    contextOptions: { reducedMotion: "reduce" },
    launchOptions: { executablePath: process.env.CHROMIUM, args: ["--disable-quic"] },
  },
});
