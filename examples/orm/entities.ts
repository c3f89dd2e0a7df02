import { EntitySchema } from 'typeorm'

export class Order {
  id!: number
  placedAt!: Date
  lines!: Line[]

  total(): number {
    return this.lines.reduce((sum, line) => sum + line.cost(), 0)
  }
}

export class Line {
  id!: number
  price!: number
  quantity!: number
  order?: Order

  cost(): number {
    return this.price * this.quantity
  }
}

const id = { type: 'int', primary: true, generated: true } as const

export const entities = [
  new EntitySchema<Order>({
    name: 'Order',
    target: Order,
    columns: { id, placedAt: { type: 'timestamptz' } },
    relations: { lines: { type: 'one-to-many', target: 'Line', inverseSide: 'order', cascade: true } },
  }),
  new EntitySchema<Line>({
    name: 'Line',
    target: Line,
    columns: { id, price: { type: 'int' }, quantity: { type: 'int' } },
    relations: { order: { type: 'many-to-one', target: 'Order', inverseSide: 'lines' } },
  }),
]
