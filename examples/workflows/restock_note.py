# ruff: noqa: F821 - shop, notes and progress are globals in the sandbox


async def restock_note(below: int = 5, title: str = "To reorder"):
    """Write a note that lists the products whose stock is low.

    Args:
        below: The stock level that counts as low.
        title: The new note's title.
    """
    low = await shop.list_low_stock(below=below)
    await progress(f"{len(low)} products are low")
    lines = [f"- {product['sku']}: {product['stock']} left" for product in low]
    await notes.create_note(title=title, body="\n".join(lines))
    return {"note": title, "products": len(low)}
