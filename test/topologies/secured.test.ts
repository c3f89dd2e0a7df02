import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { RedisCluster } from '../support/cluster.js'
import { Certificate } from '../support/replication.js'
import { SentinelGroup } from '../support/sentinel.js'
import { IOREDIS, own, SHOP_CREDENTIALS, SHOP_USER } from './clients.js'
import { expectEverythingToWork, refusalOf } from './fleet.js'

const password = 'data-secret'
const sentinelPassword = 'sentinel-secret'
const certificate = new Certificate()
const tls = { ca: certificate.ca }
afterAll(() => certificate.remove())

describe('a Cluster with TLS and a password', () => {
  let cluster: RedisCluster
  beforeAll(async () => {
    cluster = await RedisCluster.start({ password, certificate, replicas: false })
    for (const { admin } of cluster.members) await admin.call('acl', 'setuser', ...SHOP_USER, '+cluster|slots')
  })
  afterAll(() => cluster.stop())

  test('is reached by `cluster`, on nodes that no seed names', async () => {
    await expectEverythingToWork({ cluster: cluster.urls(`:${password}@`).slice(0, 1), tls })
  })

  test('is reached as an ACL user confined to the name', async () => {
    await expectEverythingToWork({ cluster: cluster.urls(SHOP_CREDENTIALS), tls }, { name: 'shop' })
  })

  test.each(IOREDIS)('is reached by an ioredis $version client', async ({ Redis }) => {
    const seeds = [{ host: '127.0.0.1', port: cluster.members[0].publicPort }]
    const client = own(new Redis.Cluster(seeds, { lazyConnect: true, redisOptions: { password, tls } }))
    await expectEverythingToWork({ client })
  })

  test('names a wrong password without printing it', async () => {
    const reason = await refusalOf({ cluster: cluster.urls(':guess@'), tls })
    expect(reason).toMatch('WRONGPASS')
    expect(reason).not.toMatch('guess')
  })

  test('is refused if its certificate is not trusted', async () => {
    expect(await refusalOf({ cluster: cluster.urls(`:${password}@`) })).toMatch(/self.signed certificate/)
  })
})

describe('Sentinel with TLS and two passwords', () => {
  let group: SentinelGroup
  const through = (credentials: string, master: object = { password }) => ({
    sentinel: { name: group.name, urls: group.urls(credentials), ...master },
    tls,
  })
  beforeAll(async () => {
    group = await SentinelGroup.start({ password, sentinelPassword, certificate })
    const asker = [
      '+sentinel|get-master-addr-by-name',
      '+sentinel|sentinels',
      '+subscribe',
      'resetchannels',
      '&+switch-master',
    ]
    for (const { admin } of group.members) await admin.call('acl', 'setuser', ...SHOP_USER)
    for (const { admin } of group.sentinels) await admin.call('acl', 'setuser', 'asker', 'on', '>asking', ...asker)
  })
  afterAll(() => group.stop())

  test('is reached by `sentinel`', async () => {
    await expectEverythingToWork(through(`:${sentinelPassword}@`))
  })

  test('is reached as ACL users of the sentinels and of the master', async () => {
    await expectEverythingToWork(through('asker:asking@', { username: 'shop', password: 'p@ss/word' }), {
      name: 'shop',
    })
  })

  test.each(IOREDIS)('is reached by an ioredis $version client', async ({ Redis }) => {
    const sentinels = group.sentinels.map(({ publicPort }) => ({ host: '127.0.0.1', port: publicPort }))
    const secured = { password, sentinelPassword, tls, sentinelTLS: tls, enableTLSForSentinelMode: true }
    await expectEverythingToWork({
      client: own(new Redis({ name: group.name, sentinels, lazyConnect: true, ...secured })),
    })
  })

  test.each([
    { whose: 'sentinels', credentials: ':guess@', master: { password } },
    { whose: 'master', credentials: `:${sentinelPassword}@`, master: { password: 'guess' } },
  ])('names a wrong password of the $whose without printing it', async ({ credentials, master }) => {
    const reason = await refusalOf(through(credentials, master))
    expect(reason).toMatch('WRONGPASS')
    expect(reason).not.toMatch('guess')
  })

  test('is refused if its certificate is not trusted', async () => {
    expect(await refusalOf({ ...through(`:${sentinelPassword}@`), tls: undefined })).toMatch(
      'sentinels are unreachable',
    )
  })
})
