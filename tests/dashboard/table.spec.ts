import { expect } from "@playwright/test";
import { button, names, row, test } from "./project";

const LABELLED = `
local_resource('web', 'true', labels=['front'], links=['localhost:3000', link('http://localhost:3001/x', 'Admin')])
local_resource('db', serve_cmd='sleep 600', labels=['back'])
local_resource('api', 'test -e fixed', labels=['back'], deps=['fixed'])
local_resource('jobs', 'true', resource_deps=['api'])`;

test("the table says what failed and what waits for it, until a change fixes it", async ({ page, project }) => {
  await project.up(LABELLED);
  await expect(row(page, "api")).toContainText('Command "test -e fixed" failed: exit status 1');
  await expect(row(page, "jobs")).toContainText("Waits for api");
  await expect(row(page, "db").getByRole("cell", { name: "Ready", exact: true })).toBeVisible();
  await expect(button(page, "back failing 1 ready 1")).toBeVisible();
  await expect(row(page, "web").getByRole("link", { name: "localhost:3000" })).toHaveAttribute(
    "href",
    "http://localhost:3000/",
  );
  await expect(page).toHaveTitle("1 failing · shop · Careen");
  const icon = page.locator("link[rel=icon]");
  const failing = await icon.getAttribute("href");

  project.write("fixed");
  await expect(button(page, "5 ready")).toBeVisible();
  await expect(page).toHaveTitle("shop · Careen");
  expect(await icon.getAttribute("href")).not.toBe(failing);

  project.write("Tiltfile", "fail('not today')");
  await expect(row(page, "(Tiltfile)").locator(".remark")).toHaveText(/^Error.*not today$/);
  project.write("Tiltfile", "local_resource('only', 'true')");
  await expect(names(page)).toHaveText(["(Tiltfile)", "only"]);
});

test("resources are grouped, sorted, filtered and starred", async ({ page, project }) => {
  await project.up(LABELLED);
  await expect(names(page)).toHaveText(["(Tiltfile)", "db", "api", "web", "jobs"]);
  await button(page, "Resource").click();
  await expect(names(page)).toHaveText(["(Tiltfile)", "api", "db", "web", "jobs"]);
  await page.getByLabel("Filter resources").fill("BACK");
  await expect(names(page)).toHaveText(["api", "db"]);
  await button(page, "1 failing").click();
  await expect(names(page)).toHaveText(["api"]);

  await page.reload();
  await button(page, "Star web").click();
  await page.getByRole("button", { name: /^back/ }).click();
  await page.reload();
  await expect(names(page)).toHaveText(["(Tiltfile)", "web", "web", "jobs"]);
});

test("an update is triggered, stopped, and made to wait for a trigger", async ({ page, project }) => {
  await project.up("local_resource('a', 'echo >> runs; test ! -e slow || sleep 600', deps=['source'])");
  await expect(row(page, "a")).toContainText("Updated");
  await row(page, "a").getByRole("button", { name: "Auto" }).click();
  await expect(row(page, "a").getByRole("button", { name: "Manual" })).toBeVisible();
  project.write("slow");
  project.write("source");
  await expect(row(page, "a")).toContainText("Has changes that wait for a trigger");

  await button(page, "Trigger a").click();
  await expect.poll(() => project.read("runs")).toBe("\n\n");
  await expect(row(page, "a")).toContainText("Updating");
  await button(page, "Stop updating a").click();
  await expect(row(page, "a")).toContainText(/cancel/i);
});

test("a selection is disabled after a confirmation, and enabled again", async ({ page, project }) => {
  await project.up(LABELLED);
  await page.getByLabel("Select all of back").check();
  await button(page, "Disable").click();
  await page.getByRole("dialog", { name: "Disable 2 resources?" }).getByRole("button", { name: "Disable" }).click();
  await expect(button(page, "2 disabled")).toBeVisible();
  expect(project.careen("get", "configmap", "db-disable", "-o", "jsonpath={.data.isDisabled}")).toBe("true");
  await button(page, "Enable").click();
  await expect(row(page, "db")).toContainText("Ready");
});

test("a button sends its inputs, and runs only once it is confirmed", async ({ page, project }) => {
  await project.up(`
local_resource('a', 'true')
v1alpha1.ui_button('seed', text='Seed', icon_name='grass', requires_confirmation=True,
    location={'component_id': 'a', 'component_type': 'Resource'}, inputs=[
    {'name': 'ROWS', 'label': 'Rows', 'text': {'default_value': '10'}}, {'name': 'WIPE', 'label': 'Wipe', 'bool': {}},
    {'name': 'SET', 'label': 'Set', 'choice': {'choices': ['small', 'large']}}, {'name': 'KEY', 'hidden': {'value': 'k'}}])
v1alpha1.cmd('seed', args=['sh', '-c', 'echo $ROWS $WIPE $SET $KEY >> clicks'], start_on={'ui_buttons': ['seed']})
v1alpha1.ui_button('lint', text='Lint', location={'component_id': 'nav', 'component_type': 'Global'})
v1alpha1.cmd('lint', args=['sh', '-c', 'echo lint >> clicks'], start_on={'ui_buttons': ['lint']})`);
  await button(page, "Seed").click();
  await button(page, "Cancel").click();
  await page.getByRole("banner").getByRole("button", { name: "Lint" }).click();
  await expect.poll(() => project.read("clicks")).toBe("lint\n");

  await button(page, "Options of Seed").click();
  await expect(page.getByLabel("Rows")).toHaveValue("10");
  await page.getByLabel("Wipe").check();
  await page.getByRole("combobox", { name: "Set" }).selectOption("large");
  await page.getByLabel("Rows").fill("25");
  await page.keyboard.press("Enter");
  await expect.poll(() => project.read("clicks")).toBe("lint\n25 true large k\n");
});

test("the keyboard alone steers it", async ({ page, project }) => {
  await project.up("local_resource('a#b c', 'echo >> runs')\nlocal_resource('d', 'true')");
  await expect(button(page, "3 ready")).toBeVisible();
  for (const key of ["j", "j", "x", "r"]) await page.keyboard.press(key);
  await expect(page.getByLabel("Select a#b c")).toBeChecked();
  await expect.poll(() => project.read("runs")).toBe("\n\n");
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(/\/r\/a%23b%20c\/overview$/);
  await page.reload();
  await expect(page.getByRole("heading", { name: "a#b c" })).toBeVisible();
  await page.keyboard.press("j");
  await expect(page.getByRole("heading", { name: "d", exact: true })).toBeVisible();
  await page.keyboard.press("?");
  await expect(page.getByRole("dialog")).toContainText("Trigger an update");
  await page.keyboard.press("Escape");
  await page.keyboard.press("1");
  await expect(page.getByRole("table")).toBeVisible();
});

test("of a thousand resources, only those in view are drawn and only one that changes is sent", async ({
  page,
  project,
}) => {
  const frames: string[] = [];
  page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => frames.push(`${payload}`)));
  await project.up("[local_resource('r%d' % i, 'true', auto_init=False) for i in range(1000)]");
  await expect(button(page, "1000 not started")).toBeVisible();
  await expect(button(page, "1 ready")).toBeVisible();
  await page.locator(".scroller").evaluate((list) => list.scrollTo(0, list.scrollHeight));
  await expect(row(page, "r999")).toBeInViewport();
  expect(await names(page).count()).toBeLessThan(60);

  await page.reload();
  await page.getByLabel("Filter resources").fill("r999");
  await expect(names(page)).toHaveText(["r999"]);
  frames.length = 0;
  await button(page, "Trigger r999").click();
  await expect(row(page, "r999")).toContainText("Updated");
  expect(frames.join().length).toBeLessThan(20_000);
});
