// The report's script. The build bundles it with Leaflet, and the job writes it into each page.

import { formatSize } from '../../../common/units.js'
import type { BoundingBox } from '../../../geometry/bounding-box.js'
import { computeReads, formatBbox, type Layout, type MapData, pruneLayout, sumReads } from '../layout.js'
import { addZoomButtons, listenForCopy } from './controls.js'
import { addWindow } from './draggable-window.js'
import { drawLayout, fitData, linkViews } from './layout-map.js'
import { parseWindow } from './window-geometry.js'

interface Panel {
  map: L.Map
  showWindow(window: BoundingBox): void
  revealWindow(): void
}

const getElement = (selector: string, parent: ParentNode = document): HTMLElement =>
  parent.querySelector(selector) as HTMLElement

const data: MapData = JSON.parse(getElement('#map-data').textContent as string)
const bboxInput = getElement('#bbox') as HTMLInputElement

function startPanel(panel: HTMLElement, layout: Layout): Panel {
  const { map, highlight } = drawLayout(getElement('.map', panel), layout, data)
  const windowLayer = addWindow(map, data.limits, setWindow)
  addZoomButtons(map, windowLayer.zoomBy)
  const total = sumReads(layout.files)
  return {
    map,
    revealWindow: windowLayer.reveal,
    showWindow(window) {
      const reads = computeReads(layout, window, data.points)
      windowLayer.draw(window)
      highlight(pruneLayout(layout, window).flatMap((file) => file.rowGroups))
      getElement('.files', panel).textContent = reads.files.toLocaleString('en-US')
      getElement('.row-groups', panel).textContent = reads.rowGroups.toLocaleString('en-US')
      getElement('.bytes', panel).textContent = formatSize(reads.bytes)
      getElement('.bytes', panel).title = `${reads.bytes} bytes`
      getElement('.fraction', panel).style.width = `${100 * Math.min(reads.bytes / total.bytes, 1)}%`
    },
  }
}

function setBboxError(message: string): void {
  getElement('#bbox-error').textContent = message
  bboxInput.ariaInvalid = String(message !== '')
}

function setWindow(window: BoundingBox): void {
  bboxInput.value = formatBbox(window)
  setBboxError('')
  for (const panel of panels) panel.showWindow(window)
}

const panels = data.layouts.map((layout, index) => startPanel(getElement(`#layout-${index}`), layout))
linkViews(panels.map((panel) => panel.map))
setWindow(data.window)

bboxInput.addEventListener('change', () => {
  const parsed = parseWindow(bboxInput.value, data)
  if (typeof parsed === 'string') return setBboxError(parsed)
  setWindow(parsed)
  panels[0].revealWindow()
})
getElement('#reset').addEventListener('click', () => {
  setWindow(data.window)
  fitData(panels[0].map, data)
})
for (const button of document.querySelectorAll<HTMLElement>('[data-copy]'))
  listenForCopy(button, getElement(button.dataset.copy as string))
