"""An example server: a tea shop in SQLite."""

import sqlite3
from contextlib import closing
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from toolsift.demo.example import DESTROYS, READS, WRITES, data_folder

shop = MCPServer("shop", instructions="Prices and totals are in cents.", log_level="ERROR")

Row = dict[str, Any]
Sku = Annotated[str, Field(description="A product's stock code, such as SENCHA")]
OrderId = Annotated[int, Field(description="The order's number")]
Quantity = Annotated[int, Field(description="How many packs", ge=1)]
Status = Literal["open", "shipped", "refunded"]
_PRODUCTS = [("SENCHA", "Sencha", 900, 42), ("ASSAM", "Assam", 650, 3), ("OOLONG", "Oolong", 1200, 0)]


def sql(statement: str, *values: object) -> list[Row]:
    with closing(sqlite3.connect(data_folder("shop") / "shop.db")) as db, db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(statement, values)]


def one(rows: list[Row], complaint: str) -> Row:
    if not rows:
        raise ToolError(complaint)
    return rows[0]


@shop.tool(annotations=READS)
def list_products() -> list[Row]:
    """List every product in the catalog, with its price and stock."""
    return sql("SELECT * FROM products")


@shop.tool(annotations=READS)
def list_low_stock(below: Annotated[int, Field(description="The stock level that counts as low")] = 5) -> list[Row]:
    """List the products whose inventory is low or sold out."""
    return sql("SELECT sku, stock FROM products WHERE stock < ? ORDER BY stock", below)


@shop.tool(annotations=WRITES)
def restock_product(sku: Sku, quantity: Quantity) -> Row:
    """Add a delivery to a product's stock."""
    return one(
        sql("UPDATE products SET stock = stock + ? WHERE sku = ? RETURNING *", quantity, sku), "No such product."
    )


@shop.tool(annotations=WRITES)
def set_price(sku: Sku, cents: Annotated[int, Field(description="The new price of one pack", ge=0)]) -> Row:
    """Change what a product costs."""
    return one(sql("UPDATE products SET price = ? WHERE sku = ? RETURNING *", cents, sku), "No such product.")


@shop.tool(annotations=READS)
def list_orders(
    status: Annotated[Status | None, Field(description="Only orders in this state")] = None,
    page: Annotated[int, Field(description="Pages hold 20 orders and start at 1", ge=1)] = 1,
) -> list[Row]:
    """List customers' orders, oldest first, a page at a time."""
    return sql("SELECT * FROM orders WHERE status = coalesce(?, status) LIMIT 20 OFFSET ?", status, (page - 1) * 20)


@shop.tool(annotations=READS)
def get_order(order_id: OrderId) -> Row:
    """Get one order's product, quantity, total and status."""
    return one(sql("SELECT * FROM orders WHERE id = ?", order_id), "No such order.")


@shop.tool(annotations=WRITES)
def place_order(sku: Sku, quantity: Quantity = 1) -> Row:
    """Place an order, taking the packs out of stock."""
    taken = sql(
        "UPDATE products SET stock = stock - ? WHERE sku = ? AND stock >= ? RETURNING *", quantity, sku, quantity
    )
    total = one(taken, "No such product, or not enough of it.")["price"] * quantity
    return sql("INSERT INTO orders VALUES (NULL, ?, ?, ?, 'open') RETURNING *", sku, quantity, total)[0]


@shop.tool(annotations=WRITES)
def ship_order(order_id: OrderId) -> Row:
    """Mark an open order as sent to the customer."""
    shipped = sql("UPDATE orders SET status = 'shipped' WHERE id = ? AND status = 'open' RETURNING *", order_id)
    return one(shipped, "No such open order.")


@shop.tool(annotations=DESTROYS)
def refund_order(order_id: OrderId) -> Row:
    """Refund an order's payment to the customer in full."""
    return one(sql("UPDATE orders SET status = 'refunded' WHERE id = ? RETURNING *", order_id), "No such order.")


def _open_shop() -> None:
    sql("CREATE TABLE products (sku TEXT PRIMARY KEY, name TEXT, price INTEGER, stock INTEGER)")
    sql("CREATE TABLE orders (id INTEGER PRIMARY KEY, sku TEXT, quantity INTEGER, total INTEGER, status TEXT)")
    for product in _PRODUCTS:
        sql("INSERT INTO products VALUES (?, ?, ?, ?)", *product)
    sql(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200) INSERT INTO orders "
        "SELECT i, sku, i % 4 + 1, price * (i % 4 + 1), iif(i > 180, 'open', 'shipped') "
        "FROM n JOIN products ON products.rowid = i % 3 + 1"
    )


if __name__ == "__main__":
    if not sql("SELECT name FROM sqlite_master"):
        _open_shop()
    shop.run()
