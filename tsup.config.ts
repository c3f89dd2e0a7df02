import { readdirSync } from 'node:fs'
import { defineConfig } from 'tsup'

const integrations = readdirSync('src', { recursive: true, encoding: 'utf8' }).flatMap((file) => {
  const name = /^integrations[\\/]([^\\/]+)[\\/]index\.ts$/.exec(file)?.[1]
  return name ? [[name, `src/${file}`]] : []
})

export default defineConfig({
  entry: { index: 'src/index.ts', ...Object.fromEntries(integrations) },
  format: ['esm', 'cjs'],
  target: 'node20',
  clean: true,
  // Without splitting, each CommonJS entry point would get its own copy of every class.
  splitting: true,
  removeNodeProtocol: false,
  dts: { compilerOptions: { ignoreDeprecations: '6.0' } },
})
