// Drives a report page in Chromium, by mouse or by touch.

import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { chromium } from 'playwright-core'
import { expect, onTestFinished } from 'vitest'

export const DESKTOP = { viewport: { width: 1280, height: 800 } }
/** The part of a 390 by 844 screen that the browser's toolbars leave to the page. */
export const PHONE = { viewport: { width: 390, height: 664 }, hasTouch: true, isMobile: true }

export function launchBrowser() {
  const onPath = process.env.PATH.split(delimiter).map((bin) => join(bin, 'chromium'))
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync)
  if (!executablePath) throw new Error('Install Chromium, or set CHROMIUM to its path.')
  const args = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update']
  return chromium.launch({
    executablePath,
    args: [...args, '--disable-sync', '--no-first-run', '--host-resolver-rules=MAP * ~NOTFOUND'],
  })
}

/** Opens the file `location` offline. A script error, or any request but the page's own, fails the current test. */
export async function openPage(browser, location, device = DESKTOP) {
  const url = pathToFileURL(location).href
  const page = await browser.newPage({ ...device, offline: true, permissions: ['clipboard-read', 'clipboard-write'] })
  const violations = []
  page.on(
    'request',
    (request) => request.url() === url || request.url().startsWith('data:') || violations.push(request.url()),
  )
  page.on('pageerror', (error) => violations.push(error.message))
  page.on('console', (message) => message.type() === 'error' && violations.push(message.text()))
  onTestFinished(async () => {
    await page.close()
    expect(violations).toEqual([])
  })
  await page.goto(url)
  return page
}

const hasTouch = (page) => page.evaluate(() => navigator.maxTouchPoints > 0)

export async function pressButton(page, selector) {
  await ((await hasTouch(page)) ? page.tap(selector) : page.click(selector))
}

/** Drags the center of `selector` by `dx` and `dy` pixels, with a finger if the device has a touch screen. */
export async function dragElement(page, selector, dx, dy) {
  await page.locator(selector).evaluate((element) => element.closest('.map').scrollIntoView({ block: 'center' }))
  const { x, y, width, height } = await page.locator(selector).boundingBox()
  const getPoint = (fraction) => ({ x: x + width / 2 + fraction * dx, y: y + height / 2 + fraction * dy })
  if (await hasTouch(page)) {
    const session = await page.context().newCDPSession(page)
    const sendTouch = (type, ...touchPoints) => session.send('Input.dispatchTouchEvent', { type, touchPoints })
    await sendTouch('touchStart', { ...getPoint(0), radiusX: 12, radiusY: 12 })
    for (const fraction of [0.5, 1]) await sendTouch('touchMove', getPoint(fraction))
    await sendTouch('touchEnd')
    return
  }
  await page.mouse.move(getPoint(0).x, getPoint(0).y)
  await page.mouse.down()
  await page.mouse.move(getPoint(1).x, getPoint(1).y, { steps: 2 })
  await page.mouse.up()
}

export const readWindow = async (page) => (await page.inputValue('#bbox')).split(',').map(Number)

export async function typeWindow(page, text) {
  await page.fill('#bbox', text)
  await page.press('#bbox', 'Enter')
}

export function readFigures(page, panel) {
  return page.locator(`#layout-${panel}`).evaluate((element) => ({
    filesRead: Number(element.querySelector('.files').textContent),
    rowGroupsRead: Number(element.querySelector('.row-groups').textContent),
    bytesRead: Number.parseInt(element.querySelector('.bytes').title, 10),
  }))
}

/** Returns whether the bounding box of `inner` lies within that of `outer`, to a pixel. */
export function containsBox(outer, inner) {
  return (
    inner.x >= outer.x - 1 &&
    inner.y >= outer.y - 1 &&
    inner.x + inner.width <= outer.x + outer.width + 1 &&
    inner.y + inner.height <= outer.y + outer.height + 1
  )
}

/** Returns whether both maps show all of the window. */
export async function isWindowVisible(page) {
  for (const panel of ['#layout-0', '#layout-1']) {
    const [map, grip] = await Promise.all(
      ['.map', '.window-grip'].map((selector) => page.locator(`${panel} ${selector}`).boundingBox()),
    )
    if (!containsBox(map, grip)) return false
  }
  return true
}
