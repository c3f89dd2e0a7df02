import { existsSync, readdirSync } from 'node:fs'
import { defineConfig } from 'tsup'

const integrations = readdirSync('src/integrations').filter((name) => existsSync(`src/integrations/${name}/index.ts`))

function entries(root: string, file: string): Record<string, string> {
  const others = integrations.map((name) => [name, `${root}/integrations/${name}/${file}`])
  return { index: `${root}/${file}`, ...Object.fromEntries(others) }
}

export default defineConfig({
  entry: entries('src', 'index.ts'),
  format: ['esm', 'cjs'],
  target: 'node20',
  clean: true,
  // Without splitting, each CommonJS entry point would get its own copy of every class.
  splitting: true,
  removeNodeProtocol: false,
  // `npm run build` has tsc write these first. From the sources, tsup would compile once per entry point and format.
  dts: { entry: entries('.types', 'index.d.ts'), compilerOptions: { ignoreDeprecations: '6.0' } },
})
