import L from 'leaflet'

const COPY_FEEDBACK_MS = 1500

/** Adds buttons to `map` that call `zoomBy` with 1 or -1. */
export function addZoomButtons(map: L.Map, zoomBy: (levels: number) => void): void {
  const bar = L.DomUtil.create('div', 'zoom-buttons')
  L.DomEvent.disableClickPropagation(bar)
  for (const [direction, symbol, levels] of [['in', '+', 1] as const, ['out', '−', -1] as const]) {
    const button = L.DomUtil.create('button', `zoom-${direction}`, bar)
    const label = `Zoom ${direction} around the window`
    Object.assign(button, { textContent: symbol, title: label, ariaLabel: label })
    button.addEventListener('click', () => zoomBy(levels))
  }
  Object.assign(new L.Control({ position: 'bottomleft' }), { onAdd: () => bar }).addTo(map)
}

/** Makes `button` copy the text of `source`. Where a page has no clipboard, as over plain HTTP, it selects the text. */
export function listenForCopy(button: HTMLElement, source: HTMLElement): void {
  button.addEventListener('click', async () => {
    const isInput = source instanceof HTMLInputElement
    try {
      await navigator.clipboard.writeText(isInput ? source.value : (source.textContent as string))
      button.textContent = 'Copied'
    } catch {
      if (isInput) source.select()
      else getSelection()?.selectAllChildren(source)
      button.textContent = 'Selected'
    }
    setTimeout(() => button.replaceChildren('Copy'), COPY_FEEDBACK_MS)
  })
}
