import { expect } from "@playwright/test";
import { button, lines, test } from "./project";

/** Its one resource logs whatever is in the file `out`. */
const TAIL = "local_resource('a', 'echo built', serve_cmd='tail -n +1 -f out')";

test("lines have colours, links and times, and JSON is readable", async ({ page, project }) => {
  const json = '{"level":"warn","msg":"slow query","ms":812}';
  const written = [
    "\x1b[31mred\x1b[0m see http://localhost:1/x.",
    "10%\r100%\r",
    json,
    '{"id":12345678901234567890}',
    "Name? ",
  ];
  project.write("out", written.join("\n"));
  await project.up(TAIL, "/r/a/overview?source=runtime");
  await expect(lines(page)).toHaveText([
    /Running cmd/,
    "red see http://localhost:1/x.",
    "100%",
    "WARN slow query ms=812",
    '{"id":12345678901234567890}',
    "Name?",
  ]);
  const colourOf = (text: string) => page.getByText(text, { exact: true }).evaluate((it) => getComputedStyle(it).color);
  expect(await colourOf("red")).not.toBe(await colourOf("100%"));
  await expect(page.getByRole("log").getByRole("link")).toHaveAttribute("href", "http://localhost:1/x");
  await expect(page.locator("time").first()).toHaveText(/^\d\d:\d\d:\d\d\.\d{3}$/);
  await button(page, "Format JSON").click();
  await expect(lines(page).nth(3)).toHaveText(json);

  project.write("out", `${written.join("\n")}Ada\n`);
  await expect(lines(page).last()).toHaveText("Name? Ada");
});

test("the log is filtered by resource, level, source and term, and cleared", async ({ page, project }) => {
  project.write("out", "a.c\nabc\nA\x1b[1mB\x1b[0mD\n");
  await project.up(`${TAIL}\nlocal_resource('b', 'exit 3')`, "/r/(all)/overview?level=error");
  await expect(lines(page)).toHaveText([/^ERROR: Build Failed.*exit status 3$/]);
  await page.getByLabel("Filter by level").selectOption("All levels");
  await page.getByRole("navigation", { name: "Resources" }).getByRole("link", { name: /\ba$/ }).click();
  const search = page.getByLabel("Search the log");
  await search.fill("a.c");
  await expect(lines(page)).toHaveText(["a.c"]);
  await search.fill("/^ab[cd]$/");
  await expect(lines(page)).toHaveText(["abc", "ABD"]);
  await expect(page.locator("mark").first()).toHaveText("abc");
  await search.fill("/(/");
  await expect(page.getByText("unclosed group")).toBeVisible();
  await search.fill("");
  await page.getByLabel("Filter by source").selectOption("Update");
  await expect(lines(page).last()).toHaveText("built");

  await button(page, "Clear the log").click();
  await expect(lines(page)).toHaveCount(0);
  await button(page, "Show cleared lines").click();
  await expect(lines(page).last()).toHaveText("built");
});

test("a million lines can be scrolled and searched, and the page holds few of them", async ({ page, project }) => {
  await project.up(
    "local_resource('a', serve_cmd='seq -f \"line %.0f\" 1000000; touch out; tail -f out')",
    "/r/a/overview?source=runtime",
  );
  const line = (number: number) => page.getByText(`line ${number}`, { exact: true });
  await expect(line(1_000_000)).toBeInViewport();
  await expect(page.getByText("1,000,001 lines")).toBeVisible();

  await page.getByLabel("Place in the log").fill("500000");
  await expect(line(500_000)).toBeInViewport();
  await page.getByRole("log").hover();
  // Each turn is fifty lines, so these pass through several windows.
  for (let top = 499_950; top >= 499_500; top -= 50) {
    await page.mouse.wheel(0, -50 * 19);
    await expect(line(top)).toBeInViewport();
    await expect(line(top - 100)).toBeAttached();
  }
  project.write("out", "later\n");
  await expect(page.getByText("1,000,002 lines")).toBeVisible();
  await expect(line(499_500)).toBeInViewport();
  expect(await lines(page).count()).toBeLessThanOrEqual(300);

  await page.getByRole("log").press("Home");
  await expect(line(1)).toBeInViewport();
  await button(page, "Follow").click();
  await expect(page.getByText("later")).toBeInViewport();

  await page.getByLabel("Search the log").fill("/ .?77777$/");
  await expect(lines(page)).toHaveText(["", 1, 2, 3, 4, 5, 6, 7, 8, 9].map((digit) => `line ${digit}77777`));
  await page.getByRole("button", { name: "Show in context" }).nth(2).click();
  await expect(line(277_776)).toBeInViewport();
  await expect(page.locator(".line.found .text")).toHaveText("line 277777");
});
