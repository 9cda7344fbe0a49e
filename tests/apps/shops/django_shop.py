"""The shop in Django. SHOP_SETUP chooses its database settings."""

import os
import sys
import time

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import models
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse
from django.urls import path

SETUPS: dict[str, dict[str, object]] = {
    "django": {},
    "django-atomic": {"CONN_MAX_AGE": 600, "ATOMIC_REQUESTS": True},
    "django-pool": {"OPTIONS": {"pool": True}},
}
DATABASE: dict[str, object] = {
    "ENGINE": "django.db.backends.postgresql",
    "NAME": os.environ["PGDATABASE"],
}

settings.configure(
    ALLOWED_HOSTS=["localhost"],
    DATABASES={"default": {**DATABASE, **SETUPS[os.environ["SHOP_SETUP"]]}},
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
    ROOT_URLCONF=__name__,
    USE_I18N=False,
)
application = get_wsgi_application()


class Customer(models.Model):
    order_count = models.IntegerField()

    class Meta:
        app_label = "shop"
        db_table = "customers"


class Order(models.Model):
    customer = models.ForeignKey(Customer, models.PROTECT)
    token = models.BigIntegerField()
    placed_at = models.DateTimeField(db_default=Now())

    class Meta:
        app_label = "shop"
        db_table = "orders"


class Line(models.Model):
    order = models.ForeignKey(Order, models.CASCADE)
    token = models.BigIntegerField()

    class Meta:
        app_label = "shop"
        db_table = "lines"


def shop(request: HttpRequest) -> HttpResponse:
    customer = Customer.objects.get(pk=request.GET["customer"])
    if request.GET["kind"] == "read":
        latest = Order.objects.filter(customer=customer).order_by("-id")[:5]
        return HttpResponse(f"ok {len(latest)}")
    order = Order.objects.create(customer=customer, token=request.GET["token"])
    time.sleep(0.01)
    for _ in range(2):
        Line.objects.create(order=order, token=order.token)
    Customer.objects.filter(pk=customer.pk).update(order_count=models.F("order_count") + 1)
    return HttpResponse(f"ok {order.pk}")


def handler500(request: HttpRequest) -> HttpResponse:
    return HttpResponse(repr(sys.exc_info()[1]), status=500)


urlpatterns = [path("", shop)]
