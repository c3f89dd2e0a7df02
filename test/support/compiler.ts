import { join } from 'node:path'
import ts from 'typescript'
import { ROOT } from './run.js'

/** A program with the project's compiler options. `virtual` has the text of files that are not on disk, by path. */
export function compile(files: string[], virtual = new Map<string, string>(), overrides: ts.CompilerOptions = {}) {
  const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.json'), (path) => ts.sys.readFile(path))
  const options = { ...ts.parseJsonConfigFileContent(config, ts.sys, ROOT).options, ...overrides }
  const host = ts.createCompilerHost(options)
  host.readFile = (path) => virtual.get(path) ?? ts.sys.readFile(path)
  return ts.createProgram(files, options, host)
}
