from firsthand.cli.process import end_on_interrupt


def main() -> None:
    end_on_interrupt()
    from firsthand.cli import app

    app.main()


if __name__ == "__main__":
    main()
