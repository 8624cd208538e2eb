export default async function () {
  const customer = await api.customers.find({ email: "accounts@acme.example" });
  const items: [string, number][] = [["Workshop, two days", 180000], ["Travel", 24000]];
  for (const [description, cents] of items) {
    await api.invoices.addItem({ customer: customer.id, description, cents });
  }
  const draft = await api.invoices.create({ customer: customer.id });
  const sent = await api.invoices.send({ id: draft.id });
  return { invoice: sent.id, to: customer.name, cents: sent.total };
}
