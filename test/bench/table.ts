export function median(numbers: number[]) {
  return numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)]
}

/** Three significant digits, as "1.25M" or "87.3k". */
export function short(number: number) {
  return new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 })
    .format(number)
    .replace('K', 'k')
}

/** Markdown, so that the manual can take it as it is. */
export function printTable(head: string[], rows: (string | number)[][]) {
  const line = (cells: (string | number)[]) => `| ${cells.join(' | ')} |`
  console.log(`\n${[head, head.map(() => '---'), ...rows].map(line).join('\n')}\n`)
}
