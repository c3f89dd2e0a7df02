import { PGlite } from '@electric-sql/pglite'

export const PRODUCTS = 10_000

export interface Product {
  id: number
  name: string
  price: number
  sold: number
}

const SEED = `
  create table product (id int primary key, name text not null, price int not null);
  create table sale (product int not null, quantity int not null);
  insert into product select n, 'Product ' || n, 100 + n * 37 % 9900 from generate_series(1, ${PRODUCTS}) n;
  insert into sale select 1 + n::bigint * n % 9973, 1 + n % 3 from generate_series(1, 50000) n;
  create index on sale (product);
  analyze`

const PAGE = `select *, (select coalesce(sum(quantity), 0)::int from sale where product = id) sold from product`

const BEST_SELLERS = `
  select id, name, price, sum(quantity)::int sold from product join sale on product = id
  group by id order by sold desc, id limit 10`

/** A shop's database: PostgreSQL in this process, running one query at a time. */
export async function openCatalogue() {
  const db = await PGlite.create()
  await db.exec(SEED)
  const rows = async (sql: string, ...values: unknown[]) => (await db.query<Product>(sql, values)).rows
  return {
    queries: {
      product: async (id: number) => (await rows(`${PAGE} where id = $1`, id))[0] ?? null,
      firstProducts: (count: number) => rows(`${PAGE} where id <= $1`, count),
      bestSellers: () => rows(BEST_SELLERS),
      ids: async () => (await rows('select id from product')).map(({ id }) => id),
      rename: (id: number, name: string) => rows('update product set name = $2 where id = $1', id, name),
    },
    close: () => db.close(),
  }
}

export type Queries = Awaited<ReturnType<typeof openCatalogue>>['queries']
