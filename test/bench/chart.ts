import type { Row } from './speed.js'

const [WIDTH, LABELS, ROW, TOP] = [900, 370, 30, 56]

/** A bar for each row: tiercache's rate over the fastest peer's, with a tick at the target. */
export function chart(rows: Row[]) {
  const scale =
    (WIDTH - LABELS - 190) / Math.max(...rows.map(({ ratio, workload }) => Math.max(ratio, workload.target ?? 0)))
  const x = (ratio: number) => (LABELS + ratio * scale).toFixed(1)
  const height = TOP + rows.length * ROW + 16
  const bars = rows.map(({ workload: { title, target }, ratio, best }, index) => {
    const y = TOP + index * ROW
    return [
      `<text x="${LABELS - 10}" y="${y + 15}" text-anchor="end">${title.replaceAll('`', '')}</text>`,
      `<rect x="${LABELS}" y="${y + 2}" width="${(ratio * scale).toFixed(1)}" height="18" fill="${ratio >= (target ?? 1) ? '#2f7ab9' : '#d98a2b'}"/>`,
      target ? `<path d="M${x(target)} ${y - 1}v24" stroke="#111" stroke-width="2"/>` : '',
      `<text x="${x(Math.max(ratio, target ?? 1))}" dx="8" y="${y + 15}">${ratio.toFixed(2)}× ${best?.name}</text>`,
    ].join('')
  })
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="24" font-size="15" font-weight="bold">Calls a second, as a multiple of the fastest peer's</text>
<text x="16" y="42" fill="#555">The dashed line is the peer. A black tick is the target; an orange bar falls short.</text>
${bars.join('\n')}
<path d="M${x(1)} ${TOP - 4}V${height - 12}" stroke="#555" stroke-dasharray="3 3"/>
</svg>
`
}
